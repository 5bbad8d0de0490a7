import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { type Master, nodeTransport, type Transport, UpdateError } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { TestCluster } from "../support/cluster.ts";

const cpu = (cpuMillis: number) => ({ cpuMillis });
let cluster: TestCluster;

// A node with no agent behind it: containers are granted and changed, and never run.
beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  await cluster.heddle.putConfig({ policy: { unreachableAfter: "1h", lostAfter: "2h", startTimeout: "1h" } });
  const { token } = await cluster.heddle.enrolNode({ name: "a", capacity: { cpuMillis: 4000, memoryMiB: 64_000 } });
  await cluster.client({ token }).heartbeat("a");
  await vi.waitUntil(async () => (await cluster.heddle.getCluster()).nodes.ready === 1, { timeout: 30_000 });
});
afterAll(() => cluster.stop());

/** A master whose containers fill the node's CPU. It reads no events, so none of its answers can depend on that. */
async function full(count = 2, transport: Transport = nodeTransport) {
  const asks = [{ name: "main", count, resources: { cpuMillis: 4000 / count, memoryMiB: 1 } }];
  const { id: app } = await cluster.heddle.submitApp({ name: "test", asks });
  const master = await cluster.client({ transport }).register(app);
  onTestFinished(async () => {
    await master.close().catch(() => undefined);
    await cluster.heddle.cancelApp(app);
  });
  const ids = [...master.live.keys()];
  return { master, app, ids, id: ids[0] ?? "", other: ids[1] ?? "" };
}

const codeOf = (answer: Promise<unknown>) =>
  answer.then(
    () => "done",
    (error) => (error instanceof UpdateError ? error.code : Promise.reject(error)),
  );
const untilPending = (id: string) =>
  expect.poll(async () => (await cluster.heddle.getContainer(id)).pendingUpdate).toBeDefined();

/** Rejected requests are the cheapest events. They are acknowledged in the master's name, or far more would be kept. */
async function expireEvents({ app, token }: Master): Promise<void> {
  const { cursor: after } = await cluster.heddle.getApp(app);
  const hasExpired = async () => {
    const { cursor } = await cluster.heddle.allocate(app, { release: Array(2000).fill("c-0") });
    await cluster.client({ token }).allocate(app, { after: cursor });
    return cluster.heddle.readEvents(app, { after }).then(
      () => false,
      ({ code }) => code === "cursor-expired",
    );
  };
  await expect.poll(hasExpired).toBe(true);
}

/** From the first request that matches until `hear`, requests arrive and the replies that have events are lost. */
function deafenedBy(matches: (body: string) => boolean) {
  const hearing = Promise.withResolvers<void>();
  let state: "before" | "deaf" | "after" = "before";
  const transport: Transport = async (request) => {
    if (state === "before" && matches(request.body ?? "")) state = "deaf";
    const reply = await nodeTransport(request);
    if (state !== "deaf" || !/\/(allocate|events)/.test(String(request.url))) return reply;
    await reply.text();
    await hearing.promise;
    throw new Error("the reply was lost");
  };
  const hear = () => {
    state = "after";
    hearing.resolve();
  };
  return { transport, hear };
}

test.each(["are kept", "have expired"])("a master hears that its ask has expired, if events %s", async (events) => {
  const { transport, hear } = deafenedBy((body) => body.includes('"late"'));
  const { master, app } = await full(2, transport);
  master.ask({ name: "late", count: 3, timeoutMs: 0 });
  await expect.poll(async () => (await cluster.heddle.getApp(app)).asks[1]?.expired).toBe(3);
  if (events === "have expired") await expireEvents(master);
  hear();
  expect(await next(master, "ask.expired")).toMatchObject({ ask: "late", waiting: 3 });
});

test("a master is warned of the end of a lease", async () => {
  const { master, id } = await full();
  const { leaseEndsAt } = await master.renew(id, { durationMs: 1000 });
  expect(await next(master, "container.expiring")).toMatchObject({ container: { id, leaseEndsAt } });
});

async function next(master: Master, type: string) {
  for await (const event of master.events()) if (event.type === type) return event;
}

describe.each(["master", "operator"])("for the %s", (role) => {
  const as = (master: Master, transport: Transport = nodeTransport) =>
    role === "master" ? master : cluster.client({ transport });

  test("each change resolves with the container as it has become", async () => {
    const { master, id } = await full();
    const updater = as(master);
    expect(await updater.resize(id, cpu(500))).toMatchObject({ id, version: 1, resources: cpu(500) });
    expect(await updater.demote(id, { version: 1 })).toMatchObject({ execution: "opportunistic" });
    const promoted = await updater.promote(id, { resources: cpu(900) });
    expect(promoted).toMatchObject({ execution: "guaranteed", version: 3, resources: cpu(900) });
  });

  test("a denial and a rejection carry their code and the container", async () => {
    const { master, id } = await full();
    const updater = as(master);
    expect(await codeOf(updater.resize(id, cpu(5000)))).toBe("never-fits");
    expect(await codeOf(updater.resize(id, cpu(3000), { timeoutMs: 0 }))).toBe("timeout");
    expect(await codeOf(updater.cancelUpdate(id))).toBe("no-update");
    const stale = updater.demote(id, { version: 7 });
    await expect(stale).rejects.toMatchObject({ code: "stale-version", container: { id, version: 0 } });
  });

  test("a waiting update ends when it is cancelled, when it is replaced, and when it gets room", async () => {
    const { master, id, other } = await full();
    const updater = as(master);
    const cancelled = updater.resize(id, cpu(3000));
    await untilPending(id);
    expect((await updater.cancelUpdate(id)).pendingUpdate).toBeUndefined();
    expect(await codeOf(cancelled)).toBe("cancelled");
    const replaced = updater.resize(id, cpu(3000));
    await untilPending(id);
    const served = updater.resize(id, cpu(4000));
    expect(await codeOf(replaced)).toBe("replaced");
    master.release(other);
    expect((await served).resources).toMatchObject(cpu(4000));
  });

  test("a lost reply neither repeats an update nor loses its answer", async () => {
    const seen = new Set<string>();
    const lossy: Transport = async (request) => {
      const reply = await nodeTransport(request);
      if (request.body === undefined || seen.has(request.body)) return reply;
      seen.add(request.body);
      await reply.text();
      throw new Error("the reply was lost");
    };
    const { master, id } = await full(2, lossy);
    expect(await as(master, lossy).resize(id, cpu(500), { version: 0 })).toMatchObject({ version: 1 });
    expect(await codeOf(as(master, lossy).resize(id, cpu(5000)))).toBe("never-fits");
  });

  test("more updates can wait than an application may have polls", async () => {
    const { master, ids } = await full(2 * LIMITS.pollsPerApp);
    const updater = as(master);
    const answers = ids.map((id) => codeOf(updater.resize(id, cpu(4000))));
    for (const id of ids) await untilPending(id);
    await cluster.heddle.cancelApp(master.app);
    expect(new Set(await Promise.all(answers))).toEqual(new Set(["container-ended"]));
  });

  test("updates whose events have expired are settled by how their containers are", async () => {
    let gate = Promise.withResolvers<void>();
    gate.resolve();
    let isDeaf = false;
    const gated: Transport = async (request) => {
      await gate.promise;
      const reply = await nodeTransport(request);
      if (!isDeaf) return reply;
      await reply.text();
      throw new Error("the reply was lost");
    };
    const { master, app, ids } = await full(4, gated);
    const [served = "", cancelled = "", ended = "", waiting = ""] = ids;
    const updater = as(master, gated);
    const answers = ids.map((id) => codeOf(updater.resize(id, cpu(id === served ? 2000 : 3000))));
    for (const id of ids) await untilPending(id);

    gate = Promise.withResolvers();
    isDeaf = true;
    await cluster.heddle.allocate(app, { cancelUpdate: [cancelled], release: [ended] });
    await expireEvents(master);
    isDeaf = false;
    gate.resolve();
    expect(await Promise.all(answers.slice(0, 3))).toEqual(["done", "answer-expired", "container-ended"]);
    await cluster.heddle.allocate(app, { release: [served, cancelled] });
    expect([await answers[3], (await cluster.heddle.getContainer(waiting)).version]).toEqual(["done", 1]);
  });

  test("a renewal resolves with the new lease, and leaves a waiting update in line", async () => {
    const { master, id } = await full();
    const updater = as(master);
    void updater.resize(id, cpu(3000));
    await untilPending(id);
    const askedAt = Date.now();
    const { leaseEndsAt, pendingUpdate } = await updater.renew(id, { durationMs: 60_000 });
    expect(leaseEndsAt).toBeGreaterThanOrEqual(askedAt + 60_000);
    expect(pendingUpdate?.state).toBe("waiting");
    expect(await codeOf(updater.renew(id, "forever", { version: 0 }))).toBe("stale-version");
  });

  test("a renewal whose event has expired resolves only if its lease is the one in force", async () => {
    const { transport, hear } = deafenedBy((body) => body.includes('"lease"'));
    const { master, ids } = await full(4, transport);
    const [timed = "", service = "", overtaken = ""] = ids;
    const updater = as(master, transport);
    const hour = { durationMs: 3_600_000 };
    const answers = [updater.renew(timed, hour), updater.renew(service, "forever"), updater.renew(overtaken, hour)];
    for (const id of [timed, service, overtaken])
      await expect.poll(async () => (await cluster.heddle.getContainer(id)).version).toBe(1);
    await cluster.heddle.renew(overtaken, { durationMs: 600_000 });
    await expireEvents(master);
    hear();
    expect(await Promise.all(answers.map(codeOf))).toEqual(["done", "done", "answer-expired"]);
  });

  test("a denial that nobody awaits is not an unhandled rejection", async () => {
    const unhandled = vi.fn();
    process.on("unhandledRejection", unhandled);
    onTestFinished(() => void process.off("unhandledRejection", unhandled));
    const { master, id, other } = await full();
    const updater = as(master);
    void updater.resize(id, cpu(5000));
    for await (const { type } of master.events()) if (type === "update.denied") break;
    await updater.demote(other);
    expect(unhandled).not.toHaveBeenCalled();
  });
});

test("a master awaits an update inside its event loop, and is handed the event afterwards", async () => {
  const { master, app, id, other } = await full();
  const types: string[] = [];
  for await (const event of master.events()) {
    if (types.push(event.type) === 1) {
      const grown = master.resize(id, cpu(3000));
      await untilPending(id);
      await cluster.heddle.allocate(app, { release: [other] });
      await grown;
    }
    if (event.type === "container.updated") break;
  }
  expect(types.map((type) => type.split(".")[1])).toEqual(["allocated", "allocated", "finished", "updated"]);
  expect(master.live.get(id)?.resources).toMatchObject(cpu(3000));
});

test("a master's changes to one container within a tick keep their order", async () => {
  const { master, id } = await full();
  const answers = [master.cancelUpdate(id), master.resize(id, cpu(3000)), master.cancelUpdate(id)];
  master.release(id);
  answers.push(master.demote(id));
  expect(await Promise.all(answers.map(codeOf))).toEqual(["no-update", "cancelled", "done", "unknown-container"]);
});

test("an earlier attempt's cancellation does not answer a new one", async () => {
  const { master, app, id } = await full();
  void master.resize(id, cpu(3000));
  await master.cancelUpdate(id);
  const next = await cluster.heddle.register(app);
  onTestFinished(() => next.close().catch(() => undefined));
  expect(await codeOf(next.cancelUpdate(id))).toBe("no-update");
});

test("a master that stops gives up its waiting, and leaves the update to the next attempt", async () => {
  const { master, app, id } = await full();
  const answer = master.resize(id, cpu(3000));
  await master.close();
  expect([await codeOf(answer), await codeOf(master.demote(id))]).toEqual(["abandoned", "abandoned"]);
  const next = await cluster.heddle.register(app);
  expect(next.live.get(id)?.pendingUpdate).toMatchObject({ state: "waiting" });
  const fenced = next.resize(id, cpu(3500));
  await next.flush();
  await cluster.heddle.createAttempt(app);
  await expect(fenced).rejects.toMatchObject({ name: "HeddleError", code: "fenced" });
});

test("an operator resizes, drains and undrains a node", async () => {
  const { heddle } = cluster;
  const { node } = await heddle.resizeNode("a", { resources: cpu(8000), dryRun: true });
  expect([node.capacity.cpuMillis, (await heddle.getNode("a")).capacity.cpuMillis]).toEqual([8000, 4000]);
  expect((await heddle.drainNode("a")).node.state).toMatch(/^drain/);
  expect((await heddle.undrainNode("a")).node.state).toBe("ready");
});
