import { expect, test } from "vitest";
import { exited, newCluster } from "./api.ts";

async function scrape(api) {
  const lines = (await api.ok("GET /metrics")).split("\n").filter((line) => /^\w/.test(line));
  return Object.fromEntries(lines.map((line) => line.split(" ")).map(([series, value]) => [series, Number(value)]));
}

test("metrics give the cluster and each queue in base units", async () => {
  const api = await newCluster({
    tenants: { red: { min: { cpu: 0.5 }, queues: { etl: { max: { memory: "2Gi" } } } } },
  });
  const node = await api.socketNode("a");
  await api.enrol("b", 1);
  await api.job(5, { tenant: "red" });
  await api.job(1, { tenant: "red" });
  await node.send({ containers: [{ id: "c-1", startedAt: 1 }], usage: { cpuMillis: 250, memoryMiB: 3 } });
  const etl = 'tenant="red",queue="red/etl",leaf="true"';
  const metrics = await scrape(api);
  expect(metrics).toMatchObject({
    heddle_capacity_cpu_cores: 5,
    'heddle_allocated_memory_bytes{execution="guaranteed"}': 2 ** 31,
    'heddle_allocated_memory_bytes{execution="opportunistic"}': 0,
    heddle_used_cpu_cores: 0.25,
    heddle_used_memory_bytes: 3 * 2 ** 20,
    'heddle_nodes{state="ready"}': 1,
    'heddle_nodes{state="unreachable"}': 1,
    'heddle_apps{state="pending"}': 1,
    'heddle_queue_min_cpu_cores{tenant="red",queue="red",leaf="false"}': 0.5,
    [`heddle_queue_max_memory_bytes{${etl}}`]: 2 ** 31,
    [`heddle_queue_demand_cpu_cores{${etl}}`]: 4,
    [`heddle_queue_waiting_containers{${etl}}`]: 4,
    [`heddle_queue_share_ratio{${etl}}`]: 0.4,
    heddle_apps_submitted_total: 2,
    'heddle_containers_finished_total{reason="node-lost"}': 0,
  });
  expect(metrics).not.toHaveProperty([`heddle_queue_max_cpu_cores{${etl}}`]);
  await expect.poll(async () => (await scrape(api))[`heddle_queue_longest_pending_seconds{${etl}}`]).toBeGreaterThan(0);
});

test("counters count each thing once, through evictions of the coordinator, archives and snapshots", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a", 500);
  await api.job();
  await node.send({ containers: [{ id: "c-1", startedAt: 1, outcome: exited(1) }] });
  node.runEverything();
  let succeeded = 0;
  for (const count of [3, 20_000, 40_000, 2]) {
    const id = await api.job(count);
    await expect.poll(async () => (await api.ok(`GET /apps/${id}`)).finishedAt, { timeout: 50_000 }).toBeDefined();
    succeeded += count;
    await api.evict();
    expect(await scrape(api)).toMatchObject({
      'heddle_containers_granted_total{execution="guaranteed"}': succeeded + 1,
      'heddle_containers_finished_total{reason="exited"}': succeeded + 1,
      heddle_containers_failed_total: 1,
      'heddle_apps_finished_total{state="failed"}': 1,
    });
  }
  expect(await api.sql("SELECT max(lap) > 0 AS wasFolded FROM journal")).toEqual([{ wasFolded: 1 }]);
});

test("counters count an eviction and an update", async () => {
  const api = await newCluster();
  await api.socketNode("a");
  const master = await api.master();
  await master.allocate({ seq: 1, asks: [{ name: "main" }] });
  await master.allocate({ seq: 2, update: [{ container: "c-1", resources: { cpuMillis: 2000 } }] });
  await master.allocate({ seq: 3, update: [{ container: "c-1", resources: { cpuMillis: 9000 } }] });
  await api.ok("PUT /nodes/a/drain", { deadlineMs: 0 });
  await expect
    .poll(() => scrape(api))
    .toMatchObject({
      'heddle_updates_total{result="applied"}': 1,
      'heddle_updates_total{result="denied"}': 1,
      'heddle_evictions_total{action="stop"}': 1,
      'heddle_nodes{state="drained"}': 1,
    });
});

test("a launch that a machine could not make is no eviction", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job(2);
  const outcome = { reason: "pressure", message: "" };
  await node.send({
    containers: [
      { id: "c-1", outcome },
      { id: "c-2", startedAt: 1, outcome },
    ],
  });
  expect(await scrape(api)).toMatchObject({
    'heddle_containers_finished_total{reason="machine-fault"}': 1,
    'heddle_containers_finished_total{reason="pressure"}': 1,
    'heddle_evictions_total{action="stop"}': 1,
  });
});
