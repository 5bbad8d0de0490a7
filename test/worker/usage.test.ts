import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { UsageHistory } from "../../src/worker/node/history.ts";
import { newCluster } from "./api.ts";
import { trace } from "./traced-worker.ts";

const MINUTE_MS = 60_000;
const use = (cpuMillis, memoryMiB = 100) => ({ cpuMillis, memoryMiB });
const forecast = (cpuMillis) => ({ system: use(cpuMillis), containers: [], lendsMemory: true });
const reportsTo = (api) => trace.calls.filter(({ name, method }) => name === api.name && method === "report").length;
const predicted = async (api) => (await api.ok("GET /nodes/a")).predicted?.cpuMillis;
const inObject = (node, action) => runInDurableObject(node.object, (_object, state) => action(state));
const changesIn = ({ storage }) => storage.sql.exec("SELECT total_changes() AS n").one().n;

describe.each(["socket", "http"])("over %s", (transport) => {
  async function joined(policy = {}) {
    const api = await newCluster({ policy });
    const node = await (transport === "socket" ? api.socketNode("a") : api.httpNode("a"));
    const say = (message) => (transport === "socket" ? node.send(message) : node.heartbeat(message));
    return { api, node, say };
  }

  test("a forecast reaches the coordinator only past the dead band, also after hibernation", async () => {
    const { api, node, say } = await joined();
    const before = reportsTo(api);
    for (const cpuMillis of [1000, 1200, 800, 1100]) {
      await say({ usage: use(1), forecast: forecast(cpuMillis) });
      await evictDurableObject(node.object);
    }
    expect([reportsTo(api) - before, await predicted(api)]).toEqual([1, 1000]);
    await say({ forecast: forecast(1201) });
    expect(await predicted(api)).toBe(1201);
  });

  test("a forecast is withdrawn when heartbeats go on without one", async () => {
    const { api, say } = await joined({ unreachableAfter: "2s" });
    await say({ forecast: forecast(1000) });
    expect(await predicted(api)).toBe(1000);
    await expect.poll(() => say({}).then(() => predicted(api)), { interval: 100 }).toBeUndefined();
    expect(await api.stateOf("a")).toBe("ready");
  });

  test("the same forecast is sent afresh after a silence", async () => {
    const { api, node, say } = await joined({ unreachableAfter: "1s" });
    await say({ forecast: forecast(1000) });
    await expect.poll(() => api.stateOf("a")).toBe("unreachable");
    await (transport === "socket" ? node.connect({ forecast: forecast(1000) }) : say({ forecast: forecast(1000) }));
    expect(await predicted(api)).toBe(1000);
  });

  test("history starts with the first heartbeat, for the machine and each container", async () => {
    const { api, node, say } = await joined();
    await api.job();
    await say({ containers: [{ id: "c-1", startedAt: 1 }] });
    for (const cpuMillis of [900, 200])
      await say({ usage: { ...use(cpuMillis), containers: [{ id: "c-1", ...use(cpuMillis / 2) }] } });
    await evictDurableObject(node.object);
    expect((await api.ok("GET /nodes/a")).history[0]).toEqual({ at: expect.any(Number), ...use(900) });
    expect((await api.ok("GET /containers/c-1")).history[0]).toMatchObject(use(450));
    await node.connect();
    expect((await api.ok("GET /nodes/a")).history[0]).toMatchObject(use(900));
  });
});

test("a new socket replaces the old one's forecast, or withdraws it", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await node.send({ forecast: forecast(1000) });
  await node.connect({ forecast: forecast(1001) });
  expect(await predicted(api)).toBe(1001);
  await node.connect({});
  expect(await predicted(api)).toBeUndefined();
});

test("after a report whose answer was lost, the next forecast is passed on whatever it says", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await node.send({ forecast: forecast(3000) });
  trace.intercept = ({ method }) => (method === "report" ? "lose-reply" : undefined);
  expect((await node.send({ forecast: forecast(0) })).problem.code).toBe("unavailable");
  trace.intercept = () => undefined;
  await node.send({ forecast: forecast(3000) });
  expect(await predicted(api)).toBe(3000);
});

test("word of starvation moves the container to a node with room", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job(1, {}, { execution: "opportunistic" });
  await node.send({ containers: [{ id: "c-1", startedAt: 1 }] });
  await api.socketNode("b");
  expect((await node.send({ starved: ["c-1"] })).wanted.stopping).toMatchObject([{ id: "c-1", reason: "relocated" }]);
});

describe("history", () => {
  /** Heartbeats on a clock of the test's own, into a real object's storage and a real attachment. */
  async function recorded(minutes, everyMs, sampleAt) {
    const node = await (await newCluster()).socketNode("a");
    return inObject(node, (state) => {
      const history = new UsageHistory(state.storage.kv);
      const [socket] = state.getWebSockets();
      const original = socket.deserializeAttachment();
      const speaker = { ...original.speaker, token: "t".repeat(700) };
      const before = changesIn(state);
      let { contact } = original;
      for (let at = 0; at < minutes * MINUTE_MS; at += everyMs) {
        socket.serializeAttachment({ speaker, contact: history.record(contact, at, sampleAt(at)) });
        ({ contact } = socket.deserializeAttachment());
      }
      socket.serializeAttachment(original);
      const read = (id) => history.read(contact, id, 0, minutes * MINUTE_MS - 1);
      const rows = [...state.storage.kv.list({ prefix: "history" })].length;
      return { writes: changesIn(state) - before, rows, machine: read(), first: read("c-1"), last: read("c-1000") };
    });
  }

  test("costs a row every five minutes, in a ring of one day, with more detail in the last hour", async () => {
    const { writes, rows, machine } = await recorded(2 * 1440, 20_000, (at) => use(at / 1000));
    expect([writes, rows]).toEqual([2 * 288 - 1, 288]);
    expect(machine).toHaveLength(276 + 60);
    expect([machine[0], machine.at(-1)]).toEqual([
      { at: 1440 * MINUTE_MS, ...use(1445 * 60 - 20) },
      { at: 2879 * MINUTE_MS, ...use(2880 * 60 - 20) },
    ]);
  });

  test.each([1, 300, 1000])("of %d containers fits the attachment and costs no more writes", async (count) => {
    const { writes, first, last } = await recorded(15, 10_000, (at) => ({
      ...use(1),
      containers: Array.from({ length: count }, (_, i) => ({ id: `c-${i + 1}`, ...use(at === 70_000 ? 900 : 5) })),
    }));
    expect([writes, Math.max(...first.map(({ cpuMillis }) => cpuMillis))]).toEqual([2, 900]);
    expect(last).toHaveLength(count === 1000 ? 3 : 0);
  });
});
