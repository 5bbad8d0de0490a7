import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { Survey } from "../../src/worker/storage/survey.ts";
import { rowsSince, withRow } from "../../src/worker/storage/trend.ts";
import { newCluster, SLOT } from "./api.ts";
import { trace } from "./traced-worker.ts";

const MINUTE_MS = 60_000;
const use = (cpuMillis, memoryMiB = 100) => ({ cpuMillis, memoryMiB });
const callsTo = ({ id }) => trace.calls.filter(({ name }) => name === id).map(({ method }) => method);
const storedUses = (api) =>
  runInDurableObject(api.coordinator, (_object, { storage }) => storage.kv.get("patrol")?.findings[2].flat());

test("real use rides on a report, and is not the forecast, which counts a new container at its full size", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  expect((await api.ok("GET /")).used).toBeUndefined();
  await api.job();
  const forecast = { system: use(0, 0), containers: [], lendsMemory: true };
  await node.send({ containers: [{ id: "c-1", startedAt: 1 }], usage: use(30), forecast });
  expect((await api.ok("GET /")).used).toEqual(use(30));
  expect(await api.all("/nodes")).toMatchObject([{ used: use(30), predicted: SLOT }]);
  const point = { capacity: use(4000, 4096), guaranteed: SLOT, opportunistic: use(0, 0), used: use(30) };
  expect((await api.ok("GET /history")).items.at(-1)).toEqual({ at: expect.any(Number), ...point });
});

test("the patrol brings a steady fleet's use with no report, and it outlives the coordinator", async () => {
  const api = await newCluster({ policy: { unreachableAfter: "3s" } });
  const nodes = [await api.socketNode("a"), await api.socketNode("b")];
  const beat = () => Promise.all(nodes.map((node, i) => node.send({ usage: use(1000 + i) })));
  // The first word without a forecast withdraws any earlier one, which takes a report.
  await Promise.all(nodes.map((node) => node.send({ usage: use(1) })));
  trace.calls.length = 0;
  await expect.poll(() => beat().then(() => storedUses(api)), { interval: 100 }).toEqual([1, 1000, 100, 2, 1001, 100]);
  expect(callsTo({ id: api.name })).toEqual([]);
  await beat();
  await api.evict();
  expect((await api.ok("GET /")).used).toEqual(use(2001, 200));
  const past = (await api.ok("GET /history")).items.slice(0, -1);
  expect(past.at(-1).used).toEqual(use(2001, 200));
});

test("reading the totals, the history, the node list or the metrics calls no node's object", async () => {
  const api = await newCluster();
  const node = await api.enrol("a");
  await node.connect({ usage: use(1) });
  await expect.poll(() => storedUses(api)).toEqual([1, 1, 100]);
  trace.calls.length = 0;
  for (const path of ["/", "/history", "/nodes", "/metrics"]) await api.ok(`GET ${path}`);
  expect([callsTo(node), callsTo({ id: api.name })]).toEqual([[], Array(4).fill("serve")]);
});

test("the use of a silent node is not counted, and the history says so after a restart", async () => {
  const api = await newCluster();
  const node = await api.enrol("a");
  await node.connect({ usage: use(500) });
  expect((await api.ok("GET /")).used).toEqual(use(500));
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
  await api.evict();
  const { items } = await api.ok("GET /history");
  expect(items.slice(-2).map(({ used }) => used)).toEqual([undefined, undefined]);
  expect((await api.ok("GET /nodes/a")).used).toBeUndefined();
});

test.each([0, 250])(
  "changes between two patrols outlive the coordinator, also after %d more commits",
  async (commits) => {
    const api = await newCluster({ policy: { unreachableAfter: "1h" } });
    await api.socketNode("a");
    await expect.poll(() => storedUses(api)).toEqual([1]);
    const late = await api.enrol("late");
    await late.connect({ usage: use(700) });
    const app = await api.job(3);
    await api.evict();
    // Points that are closer together than this would be merged.
    const grantedAt = Date.now();
    await expect.poll(() => Date.now() - grantedAt).toBeGreaterThan(2000);
    await api.ok("PUT /nodes/a/drain");
    // So many make the next load fold the journal, with what the commits held.
    for (let i = 0; i < commits; i++) await api.ok("POST /tokens", { role: "viewer" });
    await api.evict();
    await api.ok(`POST /apps/${app}/allocate`, { asks: [{ name: "main", priority: 1 }] });
    await api.evict();
    expect(await api.sql("SELECT max(lap) AS folds FROM journal")).toEqual([{ folds: Math.sign(commits) }]);
    const past = (await api.ok("GET /history")).items.slice(-3, -1);
    expect(past.map(({ capacity, guaranteed, used }) => [capacity.cpuMillis, guaranteed.cpuMillis, used])).toEqual([
      [8000, 3000, use(700)],
      [4000, 3000, use(700)],
    ]);
    expect((await api.ok("GET /nodes/late")).used).toEqual(use(700));
  },
);

test("a draining node's use leaves the sum, as its capacity does", async () => {
  const api = await newCluster();
  for (const name of ["a", "b"]) await (await api.enrol(name)).connect({ usage: use(3000) });
  await api.ok("PUT /nodes/a/drain");
  expect(await api.ok("GET /")).toMatchObject({ capacity: { cpuMillis: 4000 }, used: use(3000) });
  await api.evict();
  expect([(await api.ok("GET /")).used, (await api.ok("GET /nodes/a")).used]).toEqual([use(3000), use(3000)]);
  await api.ok("DELETE /nodes/a/drain");
  expect((await api.ok("GET /")).used).toEqual(use(6000, 200));
});

test("a leg stores only what it found, a load adds the legs up, and an earlier round's are passed over", () => {
  const rows = new Map();
  const storage = {
    get: (key) => structuredClone(rows.get(key)),
    put: (key, row) => rows.set(key, structuredClone(row)),
  };
  const nodes = [1, 2, 3].map((serial) => ({ record: { id: `n${serial}`, serial, state: "ready" } }));
  const cluster = {
    nodes: new Map(nodes.map((node) => [node.record.id, node])),
    serials: { generation: 1 },
    capacity: SLOT,
    root: { guaranteed: SLOT, opportunistic: SLOT },
  };
  const sums = [1, 2, 3, 4, 5, 6].map((leg) => {
    cluster.now = leg * 15_000;
    const survey = new Survey(storage, cluster, []);
    survey.leg = { at: cluster.now, through: leg % 3 === 0 ? "" : "n" };
    survey.hear(nodes[(leg - 1) % 3], use(leg));
    survey.saveLeg();
    const loaded = new Survey(storage, cluster, []);
    expect([loaded.leg, loaded.history().length]).toEqual([survey.leg, leg]);
    return loaded.used.cpuMillis;
  });
  expect(sums).toEqual([1, 3, 6, 9, 12, 15]);
  expect([rows.size, rows.get("patrol 2").findings[2]]).toEqual([3, [[2, 5, 100]]]);
});

test("a silent node still says when it was last heard", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  const { heardAt } = await api.ok("GET /nodes/a");
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
  await evictDurableObject(node.object);
  expect(await api.ok("GET /nodes/a")).toMatchObject({ heardAt: expect.toSatisfy((at) => at === heardAt && at > 0) });
});

test("a node shows its own thresholds over the cluster's", async () => {
  const policy = { oversubscription: { cpu: { threshold: 0.5 } } };
  const api = await newCluster({ policy, nodes: { a: { oversubscription: { memory: { evictAt: 0.9 } } } } });
  await api.enrol("a");
  expect((await api.ok("GET /nodes/a")).lending).toEqual({
    cpu: { threshold: 0.5, maxRatio: 4 },
    memory: { threshold: 0.8, maxRatio: 2, evictAt: 0.9 },
  });
});

describe("a trend", () => {
  const trendOf = (rows) => rows.reduce(withRow, []);
  const areaOf = (rows) => rows.slice(0, -1).reduce((sum, [at, value], i) => sum + value * (rows[i + 1][0] - at), 0);
  const everyTwoSeconds = (minutes, valueAt) =>
    Array.from({ length: minutes * 30 }, (_, i) => [i * 2000, valueAt(i * 2000)]);

  test("keeps one day in a few hundred rows, finest at the end", () => {
    const rows = trendOf(everyTwoSeconds(26 * 60, (at) => at));
    const stepAt = (agoMs) => {
      const i = rows.findLastIndex(([at]) => at <= 26 * 60 * MINUTE_MS - agoMs);
      return rows[i + 1][0] - rows[i][0];
    };
    expect([1, 30, 600].map((minutes) => stepAt(minutes * MINUTE_MS))).toEqual([2000, 30_000, 300_000]);
    expect(rows[0][0]).toBe(119 * MINUTE_MS);
    expect(rows.length).toBeLessThan(600);
  });

  test("counts a short peak for as long as it lasted", () => {
    const given = everyTwoSeconds(180, (at) => (at % 70_000 === 0 ? 1_500_000 : 0));
    expect(areaOf(trendOf(given))).toBe(areaOf(given));
  });

  test("does not smear a busy minute over the quiet hours after it", () => {
    const rows = trendOf([
      [0, 8, 8],
      [4000, 9, 9],
      [MINUTE_MS, 0],
      [600 * MINUTE_MS, 1],
    ]);
    expect(rowsSince(rows, 300 * MINUTE_MS)).toEqual([
      [300 * MINUTE_MS, 0],
      [600 * MINUTE_MS, 1],
    ]);
  });

  test("stays in order when the clock steps back", () => {
    expect(
      trendOf([
        [0, 1],
        [4000, 2],
        [8000, 3],
        [3000, 4],
      ]),
    ).toEqual([
      [0, 1],
      [3000, 4],
    ]);
  });
});
