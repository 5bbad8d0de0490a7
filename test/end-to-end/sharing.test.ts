import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Event } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

const GRACE_MS = 8000;

/**
 * Works until there is a file `done`, and copies its status file once that has a deadline. The first victim to see one
 * ignores SIGTERM from then on, so that one of them has to be killed whichever are chosen.
 */
const BORROWER = `
until [ -e done ]; do
  if [ ! -e "status.$HEDDLE_CONTAINER" ] && grep -q deadlineAt "$HEDDLE_STATUS_FILE"; then
    mkdir stubborn 2>/dev/null && trap '' TERM
    cat "$HEDDLE_STATUS_FILE" > "status.$HEDDLE_CONTAINER"
  fi
  sleep 0.1
done
echo "index $HEDDLE_INDEX"`;

function only<Type extends Event["type"]>(events: Event[], type: Type) {
  return events.filter((event): event is Event & { type: Type } => event.type === type);
}

test("a tenant gets its min back within the grace period, at the cost of no more containers than it needs", async () => {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const { heddle, workDir } = cluster;
  // Only an agent that runs as root can serve two tenants, so any other tests the same between two queues of one.
  const isRoot = process.getuid?.() === 0;
  const parties = { borrower: {}, owner: { min: { cpu: 3 } } };
  const as = (party: string) => [isRoot ? "--tenant" : "--queue", party];
  const tenants = isRoot ? parties : { default: { queues: parties } };
  await heddle.putConfig({ tenants, policy: { preemptionGrace: `${GRACE_MS}ms` } });
  await Promise.all(["a", "b"].map((name) => cluster.addAgent(name, ["--cpu", "3", "--memory", "8Gi"])));

  const run = cluster.spawn(["run", ...as("borrower"), "--count", "6", "--", "sh", "-c", BORROWER]);
  await expect.poll(async () => (await heddle.listContainers({ state: "running" })).items).toHaveLength(6);
  const borrower = (await heddle.listApps()).items[0]?.id ?? "";

  // It asks for more than its min, and the rest has to wait its turn.
  const submitted = await cluster.cli(["submit", ...as("owner"), "--count", "5", "--", "sleep", "600"]);
  const owner = submitted.stdout.trim();
  const eventsOf = (app: string) => Array.fromAsync(heddle.events(app, { follow: false }));
  await expect.poll(async () => only(await eventsOf(owner), "container.started")).toHaveLength(3);

  const { submittedAt } = await heddle.getApp(owner);
  const deadlineAt = submittedAt + GRACE_MS;
  const notices = only(await eventsOf(borrower), "container.preempting");
  const victims = only(await eventsOf(borrower), "container.finished").map(({ container }) => container);
  const grants = only(await eventsOf(owner), "container.allocated");
  expect(notices.map((notice) => notice.deadlineAt)).toEqual([deadlineAt, deadlineAt, deadlineAt]);
  expect(grants).toHaveLength(3);
  for (const { at } of grants) expect(at).toBeLessThanOrEqual(deadlineAt);
  expect(victims.map(({ id }) => id).sort()).toEqual(notices.map(({ container }) => container.id).sort());
  expect(victims.map(({ outcome }) => `${outcome?.reason} ${outcome?.signal}`)).toEqual([
    "preempted SIGTERM",
    "preempted SIGTERM",
    "preempted SIGKILL",
  ]);
  for (const { id } of victims) {
    const status = JSON.parse(readFileSync(join(workDir, `status.${id}`), "utf8"));
    expect(status).toMatchObject({ container: id, evictionReason: "preempted" });
    // The agent gives it by the machine's clock, which it sets against the server's with each message.
    expect(Math.abs(status.deadlineAt - deadlineAt)).toBeLessThan(1000);
  }

  await heddle.cancelApp(owner);
  await expect.poll(async () => only(await eventsOf(borrower), "container.started")).toHaveLength(9);
  writeFileSync(join(workDir, "done"), "");
  const { code, stdout, stderr } = await run.result;
  expect([code, ...stdout.trim().split("\n").sort()]).toEqual([
    0,
    ...[0, 1, 2, 3, 4, 5].map((index) => `index ${index}`),
  ]);
  expect(stderr.match(/is being preempted: it will be stopped within 8s/g)).toHaveLength(3);
  expect(stderr.match(/It is requeued/g)).toHaveLength(3);

  // The job has no retries, so an eviction that spent one would have failed its index.
  expect(await heddle.getApp(borrower)).toMatchObject({ state: "succeeded", asks: [{ succeeded: 6, failed: 0 }] });
  const reruns = only(await eventsOf(borrower), "container.allocated").slice(6);
  expect(reruns.map(({ container }) => container.index).sort()).toEqual(victims.map(({ index }) => index).sort());
});
