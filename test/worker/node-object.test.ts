import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { CLOSE } from "../../src/protocol/agent-protocol.ts";
import { exited, LAUNCH, newCluster } from "./api.ts";
import { trace } from "./traced-worker.ts";

const usage = { cpuMillis: 250, memoryMiB: 100 };
const reportsTo = (api) => trace.calls.filter(({ name }) => name === api.name);
const changesIn = (node) =>
  runInDurableObject(node.object, (_object, { storage }) => storage.sql.exec("SELECT total_changes() AS n").one().n);

test("an empty heartbeat makes a node ready", async () => {
  const api = await newCluster();
  const node = await api.enrol("a");
  expect(await api.stateOf("a")).toBe("unreachable");
  expect(await node.heartbeat()).toMatchObject({ v: 1, heartbeatMs: 10_000 });
  expect(await api.stateOf("a")).toBe("ready");
});

test("idle nodes' heartbeats cause no coordinator call, evicted or not, and on a socket no write of their own", async () => {
  const api = await newCluster();
  const [socket, http] = [await api.socketNode("a", 1), await api.httpNode("b", 1)];
  await api.job(2);
  await socket.send({ containers: [{ id: "c-1", startedAt: 1 }] });
  await http.heartbeat({ containers: [{ id: "c-2", startedAt: 1 }] });
  trace.calls.length = 0;
  for (let round = 0; round < 5; round++) {
    const writes = await changesIn(socket);
    for (let i = 0; i < 10; i++) await Promise.all([socket.send({ usage }), http.heartbeat({ usage })]);
    // History is written when the clock passes a multiple of five minutes.
    expect((await changesIn(socket)) - writes).toBeLessThanOrEqual(1);
    await Promise.all([socket, http].map((node) => evictDurableObject(node.object)));
  }
  expect(reportsTo(api)).toEqual([]);
  await socket.send({ containers: [{ id: "c-1", outcome: exited() }] });
  expect(reportsTo(api)).toHaveLength(1);
});

test.each(["socket", "http"])("objects evicted between any two messages over %s lose nothing", async (transport) => {
  const api = await newCluster();
  const node = await (transport === "socket" ? api.socketNode("a", 1) : api.httpNode("a", 1));
  const evict = () => Promise.all([evictDurableObject(node.object), api.evict()]);
  const launched = new Set();
  const say = async (message) => {
    await evict();
    const reply = await (transport === "socket" ? node.send(message) : node.heartbeat(message));
    for (const { wanted } of [reply, ...node.received]) {
      for (const { containers } of wanted?.launches ?? []) launched.add(containers[0].id);
    }
    await api.ok("GET /");
    await evict();
    await api.ok("GET /nodes/a");
    return transport === "socket" ? node.wanted : reply.wanted;
  };
  await evictDurableObject(node.object);
  const app = await api.job(2);
  await expect.poll(async () => (await say({}))?.starting).toEqual(["c-1"]);
  await say({ containers: [{ id: "c-1", startedAt: 1 }], usage: { ...usage, containers: [{ id: "c-1", ...usage }] } });
  expect((await api.ok("GET /containers/c-1")).usage).toEqual(usage);
  expect((await say({ containers: [{ id: "c-1", outcome: exited() }] })).starting).toEqual(["c-2"]);
  await api.ok(`DELETE /apps/${app}`);
  await expect.poll(async () => (await say({}))?.stopping).toMatchObject([{ id: "c-2" }]);
  await say({ containers: [{ id: "c-2", outcome: { reason: "cancelled", message: "" } }] });

  expect([...launched]).toEqual(["c-1", "c-2"]);
  const { events } = await api.ok(`GET /apps/${app}/events`);
  expect(events.map(({ type }) => type.split(".")[1])).toEqual([
    "allocated",
    "started",
    "finished",
    "allocated",
    "finished",
    "finished",
  ]);
});

test("under load no call is more than three hops deep", async () => {
  const api = await newCluster();
  for (let i = 0; i < 8; i++) (await api.socketNode(`socket-${i}`, 4)).runEverything();
  const polling = await api.httpNode("polling", 4);
  const apps = await Promise.all(Array.from({ length: 4 }, () => api.job(500)));
  for (let containers = []; (await api.ok("GET /")).apps > 0; ) {
    const { wanted } = await polling.heartbeat({ containers });
    containers = (wanted?.starting ?? []).map((id) => ({ id, outcome: exited() }));
    if (apps.length < 40) apps.push(await api.job(3));
    // Calls within one process never let a timer in.
    await scheduler.wait(1);
  }
  const depths = trace.calls.map(({ depth }) => depth);
  expect(trace.calls.filter(({ method }) => method === "report").length).toBeGreaterThan(400);
  expect(Math.max(...depths)).toBeLessThanOrEqual(3);
});

test("reports that arrive together share a commit, and each gets its own node's answer", async () => {
  const api = await newCluster();
  const nodes = [];
  for (let i = 0; i < 20; i++) nodes.push(await api.socketNode(`node-${i}`, 1));
  await api.job(40);
  await expect.poll(() => nodes.every(({ wanted }) => wanted.starting.length === 1)).toBe(true);
  const commits = await api.rows("journal");
  const replies = await Promise.all(
    nodes.map((node) => node.send({ containers: [{ id: node.wanted.starting[0], outcome: exited() }] })),
  );
  expect((await api.rows("journal")) - commits).toBeLessThan(nodes.length);
  const hosts = await Promise.all(replies.map(({ wanted }) => api.ok(`GET /containers/${wanted.starting[0]}`)));
  expect(hosts.map(({ node, state }) => [node, state])).toEqual(nodes.map(({ name }) => [name, "allocated"]));
});

test("a node whose heartbeats come in time has no alarm, and patrols reach every node of a large fleet", async () => {
  const api = await newCluster({ policy: { unreachableAfter: "10m" } });
  const nodes = [];
  for (let i = 0; i < 130; i++) nodes.push(await api.httpNode(`node-${i}`));
  await nodes[0].object.lookIn();
  expect(await runInDurableObject(nodes[0].object, (_object, { storage }) => storage.getAlarm())).toBeNull();
  await api.ok("PUT /config", { policy: { unreachableAfter: "1s" } });
  await api.evict();
  await expect.poll(async () => (await api.all("/nodes?state=ready")).length).toBe(0);
});

test("the usage of a full node outlasts hibernation", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a", 1000);
  await api.job(1000);
  const containers = Array.from({ length: 1000 }, (_, i) => ({ id: `c-${i + 1}`, cpuMillis: i, memoryMiB: 1_000_000 }));
  await node.send({ containers: [{ id: "c-1000", startedAt: 1 }], usage: { ...usage, containers } });
  await evictDurableObject(node.object);
  expect((await api.ok("GET /containers/c-1000")).usage).toEqual({ cpuMillis: 999, memoryMiB: 1_000_000 });
  expect((await api.ok("GET /nodes/a")).usage).toEqual(usage);
});

test.each(["socket", "http"])(
  "a node that falls silent on %s is unreachable, then lost, and can return",
  async (transport) => {
    const api = await newCluster({ policy: { unreachableAfter: "1s", lostAfter: "300ms", outageGrace: "300ms" } });
    const node = await (transport === "socket" ? api.socketNode("a") : api.httpNode("a"));
    const app = await api.job();
    await expect.poll(() => api.stateOf("a")).toBe("lost");
    const { events } = await api.ok(`GET /apps/${app}/events?after=1`);
    expect(events.map(({ state, container }) => state ?? container.outcome.reason)).toEqual([
      "unreachable",
      "lost",
      "node-lost",
    ]);
    const { wanted } = await (transport === "socket" ? node.connect() : node.heartbeat());
    expect(wanted.launches).toMatchObject([{ containers: [{ id: "c-2", index: 0 }] }]);
  },
);

test("a closed socket makes the node unreachable at once, and a new one gets the launches again", async () => {
  const api = await newCluster({ policy: { unreachableAfter: "1h" } });
  const node = await api.socketNode("a");
  await api.job();
  await expect.poll(() => node.wanted.starting).toEqual(["c-1"]);
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
  expect((await node.connect()).wanted.launches).toMatchObject([{ launch: LAUNCH }]);
});

test("a new socket fences the old one", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await node.connect();
  await expect.poll(() => node.closedWith).toBe(CLOSE.fenced);
  await node.send();
  expect(await api.stateOf("a")).toBe("ready");
});

test("a handshake that its agent gave up on fences nobody, however late it comes", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  const { webSocket } = await node.api.fetch("GET /nodes/a/socket", undefined, { Upgrade: "websocket" });
  webSocket.accept();
  await node.send();
  webSocket.close(1000);
  await node.send();
  expect([node.closedWith, await api.stateOf("a")]).toEqual([undefined, "ready"]);
});

test("removing a node closes its socket, refuses its token and empties its object", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.ok("DELETE /nodes/a");
  await expect.poll(() => node.closedWith).toBe(CLOSE.removed);
  await api.httpNode("a");
  expect(await node.api.refusal("GET /nodes/a/socket", undefined, { Upgrade: "websocket" })).toBe("410 node-removed");
  expect(await node.api.refusal("POST /nodes/a/heartbeat")).toBe("410 node-removed");
  const left = await runInDurableObject(node.object, async (_object, { storage }) => [
    [...storage.kv.list()],
    await storage.getAlarm(),
  ]);
  expect(left).toEqual([[], null]);
});

function failOnce(method) {
  let failed = false;
  trace.intercept = (call) => {
    if (failed || call.method !== method) return;
    failed = true;
    throw new Error(`a planted failure of ${method}`);
  };
}

test("a delivery that fails is sent again, with its launch", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  failOnce("deliver");
  await api.job();
  await expect.poll(() => node.wanted.launches).toMatchObject([{ containers: [{ id: "c-1" }] }]);
});

test("a report that fails is not acknowledged, and word of silence is sent again", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job();
  failOnce("report");
  const reply = await node.send({ containers: [{ id: "c-1", outcome: exited() }] });
  expect([reply.problem.code, reply.wanted]).toEqual(["unavailable", undefined]);
  failOnce("report");
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
});

test("the object of a removed node that hears a last heartbeat, and cannot report it, has an alarm to forget it by", async () => {
  const api = await newCluster();
  const node = await api.httpNode("a");
  await api.ok("DELETE /nodes/a");
  failOnce("report");
  expect(await node.api.refusal("POST /nodes/a/heartbeat")).toBe("503 unavailable");
  expect(await runInDurableObject(node.object, (_object, { storage }) => storage.getAlarm())).not.toBeNull();
});

test("a malformed message gets a problem, and the socket goes on", async () => {
  const api = await newCluster();
  const node = await api.socketNode("a");
  for (const text of ["{", '{"v":2}']) node.socket.send(text);
  await node.send();
  expect(node.received.flatMap(({ problem }) => problem?.detail ?? [])).toEqual([
    expect.stringContaining("not JSON"),
    "v: this server speaks version 1",
  ]);
});

test("a heartbeat whose reply was lost gets the launch again", async () => {
  const api = await newCluster();
  const node = await api.enrol("a");
  const { generation } = (await node.heartbeat()).wanted;
  await api.job();
  for (const _ of ["lost", "received"]) {
    await expect.poll(async () => (await node.heartbeat({ generation })).wanted?.launches).toHaveLength(1);
  }
});

test("an overdue node whose object is overloaded is asked again after a pause, not at once", async () => {
  const api = await newCluster();
  const { id } = await api.enrol("a");
  const askedAt = [];
  trace.intercept = ({ method, name }) => {
    if (method === "deliver" && name === id && askedAt.push(Date.now()) < 3)
      throw Object.assign(new Error("busy"), { overloaded: true });
  };
  await api.ok("PUT /config", { policy: { lostAfter: "100ms", outageGrace: "100ms" } });
  await expect.poll(() => api.stateOf("a")).toBe("lost");
  expect(askedAt[2] - askedAt[0]).toBeGreaterThanOrEqual(2000);
});
