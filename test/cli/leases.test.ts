import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { App, Container } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  await cluster.addAgent("a", ["--cpu", "2", "--memory", "4Gi"]);
  await cluster.heddle.putConfig({ tenants: { default: { queues: { default: {}, short: { maxLease: "1h" } } } } });
});
afterAll(() => cluster.stop());

const cli = (line: string, ...rest: string[]) => cluster.cli([...line.split(" "), ...rest]);
const shell = (flags: string, script: string) => cli(`run ${flags} -- sh -c`, script);
const submitFile = (ask: string) =>
  cluster.cli(["submit", "--json", "-"], {
    stdin: `name: x\r\nasks:\r\n  - name: main\r\n    launch: { command: [sleep, 600] }\r\n    ${ask}\r\n`,
  });

function cancelAfterwards(app: App): App {
  onTestFinished(async () => {
    await cluster.heddle.cancelApp(app.id);
    await cluster.heddle.wait(app.id);
  });
  return app;
}

async function submit(flags: string): Promise<App> {
  return cancelAfterwards(await cluster.json<App>(`submit ${flags} -- sleep 600`.split(" ")));
}

async function running(flags: string): Promise<App> {
  const app = await submit(flags);
  const started = async () => (await cluster.heddle.listContainers({ app: app.id, state: "running" })).items.length;
  await expect.poll(started).toBe(app.asks[0]?.count);
  return app;
}

test("flags and files give the same lease, gang and timeout", async () => {
  const terms = { lease: { durationMs: 5_400_000, onExpiry: "demote" }, gang: true, timeoutMs: 120_000 };
  expect((await submit("--time 01:30:00 --on-expiry Demote --gang --wait-at-most 2min")).asks).toMatchObject([terms]);
  const service = { lease: "forever", placement: { transient: true } };
  expect((await submit("--time Forever --allow-transient")).asks).toMatchObject([service]);
  for (const [text, expected] of [
    ["lease: { duration: 1h 30m, onExpiry: Demote }\r\n    gang: yes\r\n    timeout: 2m", terms],
    ["lease: FOREVER\r\n    placement: { transient: true }", service],
    ["lease: 10m", { lease: { durationMs: 600_000 } }],
  ] as const)
    expect(cancelAfterwards(JSON.parse((await submitFile(text)).stdout)).asks).toMatchObject([expected]);
});

test("a time that is ambiguous, negative or absurd is refused, and nothing is submitted", async () => {
  const before = await cluster.heddle.listApps();
  for (const [flags, message] of [
    ["--time 10", "write 10s, 10m or 10h"],
    ["--time 10:00", "could be hours and minutes"],
    ["--time -5m", "is not a duration"],
    ["--time 0s", "would end at once"],
    ["--time 9999d", "at most ten years"],
    ["--wait-at-most 30", "needs a unit"],
    ["--time forever --on-expiry demote", "a --time that ends"],
    ["--queue short --time forever", "at most 1h"],
  ])
    expect(await cli(`submit ${flags} -- true`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${message}`),
    });
  expect((await submitFile("lease: 600")).stderr).toContain(":5: asks[0].lease: a duration needs a unit");
  expect((await submitFile("lease: { duration: 1m, onExpiry: pause }")).stderr).toContain("onExpiry: write stop or");
  expect((await submitFile("timeout: -1s")).stderr).toContain(':5: asks[0].timeout: "-1s" is not a duration');
  expect(await cluster.heddle.listApps()).toEqual(before);
});

test("`run` fails when the lease ends, even if the process then exits with 0", async () => {
  const { code, stderr } = await shell("--time 2s", "trap 'exit 0' TERM; sleep 600 & wait");
  expect(code).toBe(124);
  expect(stderr).toMatch(/left of its lease.*heddle renew c-\d+.*\n.*lease-expired.*--time/);
});

test("`run` says why it waited when it gives up", async () => {
  const { code, stderr } = await shell("--cpu 64 --wait-at-most 0s", "true");
  expect(code).toBe(75);
  expect(stderr).toMatch(/gave up on 1 container: .*small/);
  expect((await cli("status last")).stdout).toMatch(/timed out waiting[\s\S]*EXPIRED/);
});

test("a gang exits with the code of the member that failed in its last run", async () => {
  const failing = (index: number, code: number) => `[ $HEDDLE_INDEX = ${index} ] && exit ${code}; exec sleep 600`;
  const twice = (mark: string, second: string) =>
    `if [ -e ${mark}$HEDDLE_INDEX ]; then ${second}; fi; touch ${mark}$HEDDLE_INDEX; ` +
    `until [ -e ${mark}1 ]; do sleep 0.05; done; ${failing(0, 3)}`;
  expect((await shell("--gang --count 2", failing(1, 7))).code).toBe(7);
  expect((await shell("--gang --count 2 --retries 1", twice("a", failing(1, 5)))).code).toBe(5);
  expect((await shell("--gang --count 2 --retries 1", twice("b", "exit 0"))).code).toBe(0);
});

test("`renew` counts from now, and shows in `status` and `events`", async () => {
  await running("--time 10m");
  const askedAt = Date.now();
  const { leaseEndsAt = 0, id } = await cluster.json<Container>(["renew", "last", "--time", "2h"]);
  expect(leaseEndsAt - 7_200_000).toBeGreaterThanOrEqual(askedAt);
  expect(leaseEndsAt - 7_200_000).toBeLessThanOrEqual(Date.now());
  expect((await cli("status last")).stdout).toMatch(/LEASE[\s\S]* 10m [\s\S]*ends in 1h59m/);
  expect((await cli(`renew ${id} --time forever`)).stdout).toBe(`${id} (main[0]) lease: forever\n`);
  expect((await cli("events last")).stdout).toMatch(/on a, for 10m\n[\s\S]*renewed \(2h\).*\n.*renewed \(forever\)/);
});

test("`renew` takes several containers only with --all, and fails with the denial's code", async () => {
  await running("--queue short --gang --count 2");
  expect((await cli("renew last --time 30m")).stderr).toContain("several live containers");
  expect((await cli("renew last --all")).stderr).toContain("Say for how long");
  expect((await cli("renew last --all --time 30m")).stdout.match(/ends in (29m|30m)/g)).toHaveLength(2);
  const denied = await cli("renew last --index 1 --time 2h --no-wait");
  expect(denied).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("(exceeds-max-lease)") });
});

test("`explain` says that room is held, and when the ask is expected to start", async () => {
  await running("--time 10m");
  const large = await submit("--cpu 2");
  await submit("--cpu 1");
  expect((await cli(`explain ${large.id}`)).stdout).toMatch(/room is held for it[\s\S]*expected to start in 9m\d*s?\./);
});

test("a managed master outlives its lease by renewing it", async () => {
  // The master imports from the checkout, which may be closed to others. Only `dev`'s own node runs work as this user.
  const personal = await TestCluster.start();
  onTestFinished(() => personal.stop());
  const { heddle } = personal;
  const script = `
    import { Master } from "${new URL("../../src/client/index.ts", import.meta.url)}";
    const master = await Master.fromEnvironment();
    for await (const { type, container } of master.events()) {
      if (type !== "container.expiring") continue;
      const { forever } = await master.renew(container.id, "forever");
      await master.finish("succeeded", "forever: " + forever + ", live: " + master.live.size);
    }`;
  const launch = { command: [process.execPath, "--input-type=module", "--eval", script] };
  const { id } = await heddle.submitApp({ name: "renewer", master: { launch, lease: { durationMs: 12_000 } } });
  expect(await heddle.wait(id)).toMatchObject({ attempt: 1, message: "forever: true, live: 0" });
});
