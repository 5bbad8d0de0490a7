import { runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { LAUNCH, newCluster } from "./api.ts";

const CENTURY_MS = 100 * 365 * 86_400_000;

async function busyCluster() {
  const api = await newCluster();
  const [a, b] = [await api.httpNode("a"), await api.httpNode("b")];
  const app = await api.job(8);
  const everything = () => Promise.all(["/nodes", "/apps", "/containers"].map((path) => api.all(path)));
  return { api, a, b, app, everything };
}

test("a negative or absurd capacity or deadline is refused by its field, and nothing changes", async () => {
  const { api, everything } = await busyCluster();
  const before = await everything();
  const expectRefused = async (line, body, field) => {
    const { status, body: problem } = await api.call(line, body);
    expect([status, problem.field], JSON.stringify(body)).toEqual([400, field]);
  };
  for (const amount of [-1, 0.5, 1e11, 1e300, "2", null]) {
    for (const name of ["cpuMillis", "memoryMiB", "gpus"])
      await expectRefused(
        "PUT /nodes/a/capacity",
        { resources: { [name]: amount }, deadlineMs: 0 },
        `resources.${name}`,
      );
  }
  await expectRefused(
    "PUT /nodes/a/capacity",
    { resources: { cpuMillis: 0, gpus: 1 }, deadlineMs: 0 },
    "resources.gpus",
  );
  await expectRefused("PUT /nodes/a/capacity", { deadlineMs: 0 }, "resources");
  for (const deadlineMs of [-1, 0.5, CENTURY_MS, "30s", null]) {
    await expectRefused("PUT /nodes/a/capacity", { resources: { cpuMillis: 0 }, deadlineMs }, "deadlineMs");
    await expectRefused("PUT /nodes/a/drain", { deadlineMs }, "deadlineMs");
  }
  // Were a misspelt field ignored, this would be a real drain.
  expect(await api.refusal("PUT /nodes/a/drain", { deadlineMs: 0, dryrun: true })).toBe("400 invalid-request");
  expect(await everything()).toEqual(before);
});

test("a negative or absurd lease or timeout is refused, and nothing changes", async () => {
  const { api, app, everything } = await busyCluster();
  const before = await everything();
  const submit = (terms) =>
    api.refusal("POST /apps", { name: "x", asks: [{ name: "main", launch: LAUNCH, ...terms }] });
  const lengths = [-1, 0, 0.5, CENTURY_MS, "10m"].map((durationMs) => ({ durationMs }));
  for (const lease of [...lengths, "never", 600, {}, { durationMs: 1000, onExpiry: "pause" }]) {
    expect(await submit({ lease })).toBe("400 invalid-request");
    const update = [{ container: "c-1", lease }];
    expect(await api.refusal(`POST /apps/${app}/allocate`, { update })).toBe("400 invalid-request");
  }
  for (const timeoutMs of [-1, CENTURY_MS]) expect(await submit({ timeoutMs })).toBe("400 invalid-request");
  expect(await everything()).toEqual(before);
});

test("an unknown node cannot be resized, drained or undrained", async () => {
  const { api, everything } = await busyCluster();
  const before = await everything();
  expect(await api.refusal("PUT /nodes/c/capacity", { resources: { cpuMillis: 1 } })).toBe("404 not-found");
  expect(await api.refusal("PUT /nodes/c/drain", {})).toBe("404 not-found");
  expect(await api.refusal("DELETE /nodes/c/drain")).toBe("404 not-found");
  expect(await everything()).toEqual(before);
});

test("a node's token drains that node, and can do nothing else to any", async () => {
  const { api, a, everything } = await busyCluster();
  const before = await everything();
  expect(await a.api.refusal("PUT /nodes/b/drain", { deadlineMs: 0 })).toMatch(/^40[34] /);
  expect(await a.api.refusal("PUT /nodes/b/drain", { dryRun: true })).toMatch(/^40[34] /);
  expect(await a.api.refusal("PUT /nodes/a/capacity", { resources: { cpuMillis: 9000 } })).toBe("403 forbidden");
  expect(await a.api.refusal("DELETE /nodes/a/drain")).toBe("403 forbidden");
  expect(await everything()).toEqual(before);
  await a.api.ok("PUT /nodes/a/drain", {});
  expect([await api.stateOf("a"), await api.stateOf("b")]).toEqual(["draining", "ready"]);
});

test("a node's token can bring an admin's drain forward, but not put it off", async () => {
  const { api, a } = await busyCluster();
  const { deadlineAt } = await api.ok("PUT /nodes/a/drain", { deadlineMs: 600_000 });
  for (const body of [{}, { deadlineMs: 3_600_000 }])
    expect((await a.api.ok("PUT /nodes/a/drain", body)).node.deadlineAt).toBe(deadlineAt);
  expect((await a.api.ok("PUT /nodes/a/drain", { deadlineMs: 60_000 })).deadlineAt).toBeLessThan(deadlineAt);
});

test("a capacity, a drain and their deadlines survive a restart of the coordinator", async () => {
  const { api, a, everything } = await busyCluster();
  const { deadlineAt } = await api.ok("PUT /nodes/a/capacity", { resources: { cpuMillis: 1000 }, deadlineMs: 600_000 });
  await api.ok("PUT /nodes/b/drain", { deadlineMs: 600_000 });
  const before = await everything();
  await api.evict();
  expect(await everything()).toEqual(before);
  await a.heartbeat({ machine: { capacity: { cpuMillis: 4000, memoryMiB: 8192 } } });
  const resized = { capacity: { cpuMillis: 1000, memoryMiB: 8192 }, deadlineAt };
  await expect.poll(() => api.all("/nodes")).toMatchObject([resized, { state: "draining" }]);
});

test("a lease ends by the alarm, with no request to wake a restarted coordinator", async () => {
  const api = await newCluster();
  const machine = await api.socketNode("a");
  const app = await api.job(1, {}, { lease: { durationMs: 1500 } });
  await machine.send({ containers: [{ id: "c-1", startedAt: Date.now() }] });
  const { leaseEndsAt } = await api.ok("GET /containers/c-1");
  const alarmAt = await runInDurableObject(api.coordinator, (_object, { storage }) => storage.getAlarm());
  expect(alarmAt).toBeLessThanOrEqual(leaseEndsAt);
  await api.evict();

  await expect.poll(() => JSON.stringify(machine.wanted), { timeout: 30_000 }).toContain("lease-expired");
  expect(Date.now()).toBeGreaterThanOrEqual(leaseEndsAt);
  await machine.send({
    containers: [{ id: "c-1", outcome: { reason: "lease-expired", signal: "SIGTERM", message: "ended" } }],
  });
  const events = async () => (await api.ok(`GET /apps/${app}/events`)).events;
  await expect
    .poll(events)
    .toMatchObject([
      { type: "container.allocated" },
      { type: "container.started" },
      { type: "container.expiring" },
      { type: "container.finished", container: { outcome: { reason: "lease-expired" } } },
      { type: "app.finished", state: "failed" },
    ]);
});
