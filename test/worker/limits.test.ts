import { runInDurableObject } from "cloudflare:test";
import { expect, test } from "vitest";
import { ROOT } from "../../src/worker/tokens.ts";
import { LAUNCH, newCluster } from "./api.ts";
import { trace } from "./traced-worker.ts";

const SHARED = { tenants: { red: {}, blue: {} } };

/** In place of the platform's binding, one with a small limit whose period ends when the test says so. */
async function withRate(config, most) {
  const api = await newCluster(config);
  const counts = new Map();
  const limit = async ({ key, delta }) => {
    const count = counts.get(key) ?? 0;
    if (count < most) counts.set(key, count + delta);
    return { success: count < most };
  };
  api.env = { ...api.env, REQUEST_RATE: { limit } };
  return { api, red: await api.withRole({ role: "tenant", tenant: "red" }), endPeriod: () => counts.clear() };
}

/** How many calls are let through before the first is limited, up to 500. */
async function callsUntilLimited(send) {
  for (let calls = 0; calls < 500; calls++) if ((await send(calls)).status === 429) return calls;
  return Infinity;
}

test("a tenant's tokens and masters share one request rate, which holds nobody else back", async () => {
  const { api, red, endPeriod } = await withRate(SHARED, 200);
  const node = await api.httpNode("a");
  const managed = await api.ok("POST /apps", { name: "x", tenant: "red", master: { launch: LAUNCH } });
  const callers = [
    red,
    await api.withRole({ role: "tenant", tenant: "red" }),
    await api.master({ tenant: "red" }),
    api.as((await node.heartbeat({ holding: [] })).wanted.launches[0].token),
  ];
  // The binding hears of calls a hundred at a time.
  expect(await callsUntilLimited((i) => callers[i % 4].call(`GET /apps/${managed.id}`))).toBe(300);
  for (const caller of callers) {
    const { body, headers } = await caller.call("GET /containers");
    expect([body.code, headers.get("Retry-After")]).toEqual(["rate-limited", "1"]);
  }
  trace.calls.length = 0;
  await red.call("GET /apps");
  expect(trace.calls.filter(({ method }) => method === "serve")).toEqual([]);
  await api.ok("GET /apps");
  await (await api.withRole({ role: "tenant", tenant: "blue" })).ok("GET /apps");
  endPeriod();
  await expect.poll(async () => (await red.call("GET /apps")).status).toBe(200);
});

test("a tenant that is alone has no limit on its rate", async () => {
  const { red } = await withRate({ tenants: { red: {} } }, 0);
  expect(await callsUntilLimited(() => red.call("GET /"))).toBe(Infinity);
});

test("a revoked token does not spend its tenant's calls", async () => {
  const { api, red } = await withRate(SHARED, 100);
  const { id, token } = await api.ok("POST /tokens", { role: "tenant", tenant: "red" });
  await api.ok(`DELETE /tokens/${id}`);
  expect(await callsUntilLimited(() => api.as(token).call("GET /"))).toBe(21);
  expect(await callsUntilLimited(() => red.call("GET /"))).toBe(200);
});

test("nor do its bad requests, however it is spelt, and another tenant's ended master is still told so", async () => {
  const { api, red } = await withRate(SHARED, 100);
  const { id, token } = await api.ok("POST /tokens", { role: "tenant", tenant: "red" });
  await api.ok(`DELETE /tokens/${id}`);
  const spelt = (i) => api.as(`${token.slice(0, -1)}${" ".repeat(i)}${token.at(-1)}`);
  expect(await callsUntilLimited((i) => spelt(i).call("GET /"))).toBe(21);
  const other = await api.ok("POST /tokens", { role: "tenant", tenant: "red" });
  await api.ok(`DELETE /tokens/${other.id}`);
  expect(await callsUntilLimited(() => api.as(other.token).call("POST /apps", "{".padEnd(4096 * 99)))).toBe(2);
  expect(await callsUntilLimited(() => red.call("GET /"))).toBe(200);
  const fenced = await api.master({ tenant: "blue" });
  await api.ok(`POST /apps/${fenced.app}/attempts`);
  for (let i = 0; i < 2; i++) expect(await fenced.refusal(`GET /apps/${fenced.app}`)).toBe("409 fenced");
});

test("a large reply counts for many calls", async () => {
  const { api, red } = await withRate(SHARED, 100);
  const asks = Array.from({ length: 2000 }, (_, i) => ({ name: `ask-${i}` }));
  const { id } = await api.ok("POST /apps", { name: "wide", tenant: "red", asks });
  expect(await callsUntilLimited(() => red.call(`GET /apps/${id}`))).toBeLessThan(20);
});

test("the binding in wrangler.toml limits a tenant, and a large request counts for many calls", async () => {
  const red = await (await newCluster(SHARED)).withRole({ role: "tenant", tenant: "red" });
  const calls = await callsUntilLimited(() => red.call("POST /apps", '{"name": "x"}'.padEnd(4096 * 99)));
  // A period may end on the way.
  expect(calls).toBeGreaterThanOrEqual(50);
  expect(calls).toBeLessThanOrEqual(102);
});

test.each([
  [{ tenants: { red: {} } }, 20],
  [SHARED, 15],
])(
  "with %j, a tenant's open polls end at its part of 20,000, where large ones count for more",
  async (config, most) => {
    const api = await newCluster(config);
    const poll = (app) => api.call(`POST /apps/${app}/allocate`, '{"waitMs": 50000}'.padEnd(999 * 1024));
    const apps = [await api.job(1, { tenant: "red" }), await api.job(1, { tenant: "red" })];
    for (const _again of [false, true]) {
      const polls = Array.from({ length: most + 1 }, (_, i) => poll(apps[i % 2]));
      expect((await Promise.race(polls)).body.code).toBe("rate-limited");
      if (config === SHARED) await api.ok(`GET /apps/${await api.job(1, { tenant: "blue" })}/events?waitMs=1`);
      // A rejected item is an event, which ends the polls and so frees their places.
      for (const app of apps) await api.ok(`POST /apps/${app}/allocate`, { release: ["c-0"] });
      expect((await Promise.all(polls)).filter(({ status }) => status === 200)).toHaveLength(most);
    }
  },
);

test("a poll that nobody waits for gives up its place at its deadline", async () => {
  const api = await newCluster();
  const line = `GET /apps/${await api.job()}/events?waitMs=`;
  for (let round = 0; round < 2; round++) {
    const replies = await Promise.all(Array.from({ length: 100 }, () => api.fetch(`${line}50`)));
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
  }
});

async function withRunningContainers() {
  const api = await newCluster(SHARED);
  const node = await api.socketNode("a");
  for (const tenant of ["red", "blue"]) await api.job(1, { tenant });
  await node.send({ containers: ["c-1", "c-2"].map((id) => ({ id, startedAt: 1 })) });
  const reads = () => node.received.flatMap((orders) => orders.reads ?? []);
  const answer = ({ id, offset }, size) =>
    node.socket.send(JSON.stringify({ chunks: [{ read: id, offset, data: btoa("x"), size, state: "open" }] }));
  return { api, node, reads, answer };
}

test("one tenant's log reads leave room on the machine for another's", async () => {
  const { api, node, reads, answer } = await withRunningContainers();
  const flood = Array.from({ length: 301 }, () => api.call("GET /containers/c-1/logs"));
  expect((await Promise.race(flood)).body.code).toBe("rate-limited");
  const other = api.ok("GET /containers/c-2/logs");
  await expect.poll(() => reads().length).toBe(301);
  for (const read of reads()) answer(read, 1);
  expect(await other).toBe("x");
  await Promise.all(flood);
  node.onOrders = (orders) => orders.reads && answer(orders.reads[0], 1);
  expect(await api.ok("GET /containers/c-1/logs")).toBe("x");
});

test("output is not fetched ahead of a slow reader", async () => {
  const { api, node, reads, answer } = await withRunningContainers();
  node.onOrders = (orders) => orders.reads && answer(orders.reads[0], 100);
  const unread = await api.fetch("GET /containers/c-1/logs");
  expect(await api.ok("GET /containers/c-2/logs")).toHaveLength(100);
  expect(reads().filter(({ container }) => container === "c-1").length).toBeLessThanOrEqual(2);
  expect(await unread.text()).toHaveLength(100);
});

test("a cluster has at most 10,000 tokens", async () => {
  const api = await newCluster();
  // All but the last are made inside the object, which is much quicker.
  const call = { cluster: api.name, claims: ROOT, secret: api.token, body: { role: "viewer" } };
  await runInDurableObject(api.coordinator, (object) =>
    Promise.all(Array.from({ length: 9999 }, () => object.serve("createToken", call))),
  );
  await api.ok("POST /tokens", { role: "viewer" });
  expect(await api.refusal("POST /tokens", { role: "viewer" })).toBe("429 limit-reached");
});

const named = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`n${i}`, value]));
const job = (ask) => ({ name: "x", asks: [{ name: "a", launch: LAUNCH, ...ask }] });

test.each([
  ["queues", 1000, "PUT /config", (n) => ({ tenants: { a: { queues: named(n - 1, null) }, b: null } })],
  ["containers of an ask", 1_000_000, "POST /apps", (count) => job({ count })],
  ["containers of a gang", 5000, "POST /apps", (count) => job({ count, gang: true })],
  [
    "bytes of a launch",
    2 ** 18,
    "POST /apps",
    (n) => job({ launch: { command: ["x".repeat(n - '{"command":[""]}'.length)] } }),
  ],
  [
    "asks of an application",
    10_000,
    "POST /apps",
    (n) => ({ name: "x", asks: Object.keys(named(n)).map((name) => ({ name })) }),
  ],
  ["items of a list", 10_000, "POST /apps/app-1/allocate", (n) => ({ release: Array(n).fill("c-1") })],
  ["milliseconds of waiting", 60_000, "POST /apps/app-1/allocate", (waitMs) => ({ waitMs, release: ["c-1"] })],
])("the limit on %s is %i", async (_what, most, line, bodyWith) => {
  const api = await newCluster();
  await api.job();
  expect(await api.refusal(line, bodyWith(most + 1))).toBe("400 invalid-request");
  await api.ok(line, bodyWith(most));
});
