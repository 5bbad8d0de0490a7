import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import {
  type AllocateRequest,
  type Event,
  type HttpRequest,
  type Master,
  nodeTransport,
  type Transport,
} from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { TestCluster } from "../support/cluster.ts";

const TINY = { cpuMillis: 1, memoryMiB: 1 };
let cluster: TestCluster;

// Nodes with no agent behind them: containers are granted and released, and never run.
beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  await cluster.heddle.putConfig({ policy: { unreachableAfter: "1h", lostAfter: "2h" } });
  for (const name of ["a", "b"]) {
    const { token } = await cluster.heddle.enrolNode({ name, capacity: { cpuMillis: 64_000, memoryMiB: 64_000 } });
    await cluster.client({ token }).heartbeat(name);
  }
  await vi.waitUntil(async () => (await cluster.heddle.getCluster()).nodes.ready === 2, { timeout: 30_000 });
});
afterAll(() => cluster.stop());

async function register(transport: Transport = nodeTransport, app?: string): Promise<Master> {
  const id = app ?? (await cluster.heddle.submitApp({ name: "test" })).id;
  const master = await cluster.client({ transport }).register(id);
  onTestFinished(async () => {
    await master.close().catch(() => undefined);
    await cluster.heddle.cancelApp(id);
  });
  return master;
}

function recorder() {
  const requests: HttpRequest[] = [];
  const transport: Transport = (request) => {
    requests.push({ ...request, headers: { ...request.headers } });
    return nodeTransport(request);
  };
  const calls = (): AllocateRequest[] =>
    requests.filter(({ url }) => url.endsWith("/allocate")).map(({ body }) => JSON.parse(body ?? ""));
  return { transport, requests, calls, changes: () => calls().filter(({ seq }) => seq !== undefined) };
}

/** The last of them is left in hand: handed out, and not yet handled. */
async function take(master: Master, count: number): Promise<Event[]> {
  const events: Event[] = [];
  for await (const event of master.events()) if (events.push(event) === count) break;
  return events;
}

/** Grants and releases containers as an operator, until the application's first events are no longer kept. */
async function churnUntilExpired(app: string): Promise<number> {
  for (let count = 1000; count <= 50_000; count += 1000) {
    await cluster.heddle.allocate(app, { asks: [{ name: "churn", count, resources: TINY }] });
    const live = async () => (await cluster.heddle.listContainers({ app, state: "live" })).items.map(({ id }) => id);
    await expect.poll(live).toHaveLength(1000);
    await cluster.heddle.allocate(app, { release: await live() });
    if (
      await cluster.heddle.readEvents(app, { after: 0 }).then(
        () => false,
        ({ code }) => code === "cursor-expired",
      )
    )
      return count;
  }
  throw new Error("The events never expired");
}

test("changes made in one tick travel in one call", async () => {
  const { transport, changes } = recorder();
  const master = await register(transport);
  for (let count = 1; count <= 50; count++) master.ask({ name: "a", count, resources: TINY });
  master.ask({ name: "b", resources: TINY });
  for await (const event of master.events()) {
    if (event.type === "container.allocated") master.release(event.container.id);
    else if (master.live.size === 0) break;
  }
  expect(changes().map(({ seq, asks, release }) => [seq, asks?.map(({ count }) => count), release?.length])).toEqual([
    [1, [50, undefined], 0],
    [2, [], 51],
  ]);
});

test("changes that pass the size of a request are split, in order, as they were when they were made", async () => {
  const { transport, requests, changes } = recorder();
  const master = await register(transport);
  const ask = { name: "", count: 0, launch: { command: ["true"], files: { data: "é".repeat(100_000) } } };
  const names = Array.from({ length: 12 }, (_, i) => `ask-${i}`);
  for (const name of names) master.ask(Object.assign(ask, { name }));
  await master.flush();
  expect(changes()).toHaveLength(3);
  expect(Math.max(...requests.map(({ body = "" }) => Buffer.byteLength(body)))).toBeLessThan(LIMITS.requestBytes);
  expect((await cluster.heddle.getApp(master.app)).asks.map(({ name }) => name)).toEqual(names);
});

test("an ask that is changed within a tick keeps both steps", async () => {
  const master = await register();
  master.ask({ name: "a", count: 1, resources: TINY });
  master.ask({ name: "a", count: 2, resources: { cpuMillis: 2 } });
  expect(await take(master, 2)).toMatchObject([1, 2].map((cpuMillis) => ({ container: { resources: { cpuMillis } } })));
});

test("lost replies repeat no attempt, change or event", async () => {
  const seen = new Set<string>();
  const master = await register(async (request) => {
    const reply = await nodeTransport(request);
    const key = `${request.url} ${request.body}`;
    if (seen.has(key)) return reply;
    seen.add(key);
    await reply.text();
    throw new Error("the reply was lost");
  });
  master.ask({ name: "a", count: 5, resources: TINY });
  const cursors: number[] = [];
  for await (const event of master.events()) {
    if (event.type === "container.allocated") master.release(event.container.id);
    if (cursors.push(event.cursor) === 10) await master.finish("succeeded");
  }
  expect(master.attempt).toBe(1);
  expect(cursors).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect(await cluster.heddle.wait(master.app)).toMatchObject({ state: "succeeded", cursor: 11 });
});

test("the next attempt gets the event that was in hand, and the earlier master is fenced", async () => {
  const first = await register();
  first.ask({ name: "a", count: 5, resources: TINY });
  await take(first, 3);
  first.ask({ name: "a", count: 5 });
  await first.flush();

  const second = await register(nodeTransport, first.app);
  expect([second.attempt, second.live.size]).toEqual([2, 5]);
  expect((await take(second, 3)).map(({ cursor }) => cursor)).toEqual([3, 4, 5]);
  first.release("c-1");
  await expect(first.flush()).rejects.toMatchObject({ code: "fenced" });
  await expect(take(first, 1)).rejects.toMatchObject({ code: "fenced" });
});

test("a master whose code is busy stays alive and acknowledges nothing", async () => {
  const { config } = await cluster.heddle.getConfig();
  await cluster.heddle.putConfig({ policy: { ...config.policy, masterTimeout: "500ms" } });
  onTestFinished(async () => void (await cluster.heddle.putConfig(config)));
  const { transport, calls } = recorder();
  const master = await register(transport);
  master.ask({ name: "a", count: 2, resources: TINY });
  await take(master, 1);

  // Two applications that nobody speaks for, one after the other, show that the timeout has passed twice.
  for (const name of ["first", "second"]) {
    expect((await cluster.heddle.wait((await cluster.heddle.submitApp({ name })).id)).state).toBe("failed");
  }
  expect(calls().filter(({ after }) => after !== 0)).toEqual([]);
  expect((await master.finish("succeeded")).state).toBe("succeeded");
});

test("a token in a reply is used from then on", async () => {
  const { transport, requests } = recorder();
  const master = await register(async (request) => {
    const reply = await transport(request);
    if (!request.url.endsWith("/allocate")) return reply;
    return { ...reply, text: async () => JSON.stringify({ ...JSON.parse(await reply.text()), token: cluster.token }) };
  });
  expect(master.token).not.toBe(cluster.token);
  master.ask({ name: "a", count: 0 });
  await master.finish("succeeded");
  expect(requests.at(-1)?.headers.Authorization).toBe(`Bearer ${cluster.token}`);
});

test("a malformed change stops the master with the field's name", async () => {
  const master = await register();
  master.ask({ name: "a", count: -1 });
  await expect(take(master, 1)).rejects.toMatchObject({ code: "invalid-request", problem: { field: "asks[0].count" } });
});

test("a master and a watcher whose events have expired still see each exit once", async () => {
  const { id } = await cluster.heddle.submitApp({ name: "behind" });
  const count = await churnUntilExpired(id);
  const master = await register(nodeTransport, id);
  master.ask({ name: "late", resources: TINY });

  const exits: string[] = [];
  for await (const event of master.events()) {
    if (event.type === "container.allocated" && event.container.ask === "late") master.release(event.container.id);
    if (event.type !== "container.finished") continue;
    exits.push(event.container.id);
    if (event.container.ask === "late") await master.finish("succeeded");
  }
  expect([exits.length, new Set(exits).size]).toEqual([count + 1, count + 1]);

  const watched = await Array.fromAsync(cluster.heddle.events(id));
  expect(watched.filter(({ type }) => type === "container.finished")).toHaveLength(count + 1);
  expect(watched.at(-1)).toMatchObject({ type: "app.finished", state: "succeeded" });
});

test("`live` shows a deadline from the notice until the container is spared", async () => {
  const { config } = await cluster.heddle.getConfig();
  await cluster.heddle.putConfig({
    tenants: { owed: { min: { cpu: 64 } } },
    policy: { ...config.policy, preemptionGrace: "1h" },
  });
  const master = await register();
  master.ask({ name: "a", count: 2, resources: { cpuMillis: 40_000 } });
  await take(master, 2);
  const deadlines = () => [...master.live.values()].flatMap(({ deadlineAt }) => deadlineAt ?? []);

  const asks = [{ name: "a", resources: { cpuMillis: 40_000 } }];
  const { id } = await cluster.heddle.submitApp({ name: "claim", tenant: "owed", asks });
  const [notice] = await take(master, 1);
  expect(notice).toMatchObject({ type: "container.preempting", deadlineAt: deadlines()[0] });
  expect(deadlines()).toHaveLength(1);
  await cluster.heddle.cancelApp(id);
  expect(await take(master, 1)).toMatchObject([{ type: "container.spared" }]);
  expect([master.live.size, deadlines()]).toEqual([2, []]);
});

test("a master rides out a restart of the server", async () => {
  const master = await register();
  await cluster.server.kill();
  master.ask({ name: "a", resources: TINY });
  await cluster.server.start();
  expect(await take(master, 1)).toMatchObject([{ cursor: 1, type: "container.allocated" }]);
});
