import { describe, expect, test } from "vitest";
import { nodeView } from "../../../src/core/cluster/views.ts";
import { Config } from "../../../src/protocol/schemas/config.ts";
import { validate } from "../../../src/protocol/validation.ts";
import { given, LAUNCH, size } from "./given.ts";

const borrow = (cluster, count, resources, ask) =>
  cluster.run("spare", count, resources, { ask: { execution: "opportunistic", ...ask } });
const types = (cluster, name) =>
  cluster
    .live(name)
    .map((id) => cluster.container(id).execution[0])
    .join("");

/** Node `a` is full of guaranteed containers, c-1 and c-2. */
function full(config = {}, capacity = "10cpu 10Gi") {
  const cluster = given({ ...config, nodes: { a: capacity } });
  cluster.run("owner", 2, "5cpu 5Gi");
  return cluster;
}

describe("measured room", () => {
  test("is the threshold less predicted use, in which new containers count at full size", () => {
    const cluster = full();
    expect(borrow(cluster, 99, "1cpu")).toEqual([]);
    cluster.measure("a", 0.2, { system: "1cpu" });
    expect(cluster.live("spare")).toHaveLength(5);
    cluster.restart();
    expect(nodeView(cluster.node("a"))).toMatchObject({
      predicted: { cpuMillis: 8000, memoryMiB: 2048 },
      lendable: size("6Gi"),
    });
  });

  test("is not lent by a container that is still warming up", () => {
    const cluster = full();
    cluster.measure("a", 0, { cold: ["c-2"] });
    expect(borrow(cluster, 99, "1cpu")).toHaveLength(3);
  });

  test("ends at maxRatio, however idle the borrowers are", () => {
    const cluster = full();
    borrow(cluster, 99, "1cpu");
    for (let round = 0; round < 6; round++) {
      cluster.measure("a", 0);
      cluster.agents();
    }
    expect(cluster.live("spare")).toHaveLength(30);
  });

  test.each([
    ["memory without kernel enforcement", "1cpu 1Gi", { lendsMemory: false }],
    ["GPUs", "1gpu", {}],
    ["extra resources", "1licence", {}],
  ])("never includes %s", (_what, resources, options) => {
    const cluster = given({ nodes: { a: "10cpu 10Gi 1gpu 1licence" } });
    cluster.run("owner", 1, "10cpu 10Gi 1gpu 1licence");
    cluster.measure("a", 0, options);
    expect(borrow(cluster, 1, resources)).toEqual([]);
  });

  test.each([
    ["is withdrawn as stale", (cluster) => cluster.report("a", { forecast: null })],
    ["is from before a silence", (cluster) => [cluster.silence("a"), cluster.report("a")]],
    ["is absurd", (cluster) => cluster.measure("a", 1e5)],
  ])("is nothing if the forecast %s", (_how, spoil) => {
    const cluster = full();
    cluster.measure("a", 0);
    spoil(cluster);
    cluster.restart();
    expect(borrow(cluster, 1, "1cpu")).toEqual([]);
  });

  test("follows a node's own thresholds, as soon as they are set", () => {
    const cluster = full();
    const policy = { oversubscription: { cpu: { threshold: 0.2 }, warmup: "1m" } };
    cluster.configure({ policy });
    cluster.measure("a", 0);
    expect(borrow(cluster, 99, "1cpu")).toHaveLength(2);
    cluster.configure({
      policy,
      nodes: { a: { oversubscription: { cpu: { threshold: 0.5 }, memory: { evictAt: 0.9 } } } },
    });
    expect(cluster.live("spare")).toHaveLength(5);
    expect(cluster.wanted("a").lending).toMatchObject({ warmupMs: 60_000, windowMs: 60_000, evictAt: 0.9 });
  });

  test("may turn negative: the node then takes no more, evicts nothing, and others are still served", () => {
    const cluster = full();
    cluster.measure("a", 0.4);
    borrow(cluster, 3, "1cpu");
    cluster.measure("a", 0.9);
    cluster.allocate("spare", { asks: [{ name: "main", count: 4 }] });
    cluster.wait("1m");
    expect(cluster.events("spare")).toEqual([]);
    cluster.addNode("b", "1cpu");
    expect(cluster.where("spare")).toEqual(["a", "a", "a", "b"]);
  });

  test("grows by a container's predicted use when it ends, and the machine's own stays what it was", () => {
    const cluster = full();
    cluster.measure("a", { "c-1": 0.2, "c-2": 0.4 }, { system: "0.5cpu" });
    cluster.exit("c-1");
    expect(nodeView(cluster.node("a")).predicted.cpuMillis).toBe(2500);
  });

  test("lets a guaranteed container in without displacing anyone, or else displaces by use", () => {
    const cluster = full();
    cluster.measure("a", 0);
    borrow(cluster, 4, "2cpu");
    cluster.exit("c-1");
    cluster.measure("a", { "c-2": 0.5, "c-5": 1, rest: 0.25 });
    expect(cluster.run("small", 1, "3cpu")).toEqual(["c-7"]);
    expect([cluster.container("c-7").state, cluster.events("spare")]).toEqual(["running", []]);
    cluster.run("more", 1, "2cpu");
    expect(cluster.events("spare")).toEqual(["container.preempting c-5"]);
  });
});

test.each([
  [{ cpu: { threshold: 80 } }, "policy.oversubscription.cpu.threshold"],
  [{ cpu: { maxRatio: 0.5 } }, "policy.oversubscription.cpu.maxRatio"],
  [{ memory: { threshold: 0.96 } }, "policy.oversubscription.memory"],
])("the impossible thresholds %j are refused", (oversubscription, field) => {
  expect(validate(Config, { policy: { oversubscription } }).field).toBe(field);
  expect(validate(Config, { nodes: { a: { oversubscription } } }).field).toBe(field.replace("policy", "nodes.a"));
});

describe("promotion", () => {
  function borrowing(ask) {
    const cluster = full();
    cluster.measure("a", 0);
    cluster.run("spare", 3, "4cpu", { ask: { execution: "any", ...ask } });
    return cluster;
  }

  test("happens in place as guaranteed room comes free, ahead of the application's new containers", () => {
    const cluster = borrowing();
    expect(types(cluster, "spare")).toBe("oo");
    cluster.restart();
    cluster.exit("c-1");
    cluster.agents();
    expect(cluster.events("spare")).toEqual(["container.updated c-3"]);
    expect(cluster.log.get(2).at(-1)).toMatchObject({
      cause: "promotion",
      container: { execution: "guaranteed", version: 1 },
    });
  });

  test("waits its queue's turn", () => {
    const cluster = given({ tenants: { red: {} }, nodes: { a: "3cpu" } });
    cluster.run("owner", 1, "1cpu", { tenant: "red" });
    cluster.run("etl", 2, "1cpu", { ask: { execution: "any" } });
    cluster.measure("a", 0);
    cluster.allocate("etl", { asks: [{ name: "main", count: 3 }] });
    cluster.allocate("owner", { asks: [{ name: "main", count: 2 }] });
    cluster.exit("c-1");
    cluster.agents();
    expect([types(cluster, "owner"), types(cluster, "etl")]).toEqual(["g", "ggo"]);
  });

  test.each([
    ["other demand", 9, "go"],
    ["none", 2, "g"],
  ])("follows when an application at its max gives up a guaranteed container and has %s", (_demand, count, after) => {
    const cluster = given({ tenants: { default: { max: { cpu: 1 } } }, nodes: { a: "1cpu", b: "1cpu" } });
    cluster.submit("etl", {
      asks: [
        { name: "main", count, resources: size("1cpu"), execution: "any", launch: LAUNCH },
        { name: "idle", count: 0, launch: LAUNCH },
      ],
    });
    cluster.exit("c-1");
    cluster.agents();
    expect([types(cluster, "etl"), cluster.where("etl")[0]]).toEqual([after, "b"]);
  });

  test.each([
    [{ promote: "never" }, "oo"],
    [{ execution: "opportunistic" }, "oo"],
    [{ execution: "opportunistic", promote: "in-place" }, "go"],
  ])("under %j leaves %s", (ask, after) => {
    const cluster = borrowing({ count: 2, ...ask });
    cluster.exit("c-1");
    cluster.agents();
    expect(types(cluster, "spare")).toBe(after);
  });

  test("in place does not move a container, and does not undo its master's demotion", () => {
    const cluster = borrowing({ count: 2 });
    cluster.addNode("b", "100cpu");
    cluster.exit("c-1");
    cluster.agents();
    cluster.update("c-3", "opportunistic");
    cluster.exit("c-2");
    cluster.agents();
    expect([types(cluster, "spare"), cluster.where("spare")]).toEqual(["og", ["a", "a"]]);
  });

  function relocating() {
    const cluster = borrowing({ count: 1, promote: "relocate" });
    cluster.addNode("b", "4cpu");
    expect(cluster.events("spare")).toEqual(["container.allocated c-4"]);
    expect(cluster.container("c-4")).toMatchObject({ index: 0, replaces: "c-3", execution: "guaranteed" });
    cluster.restart();
    expect(cluster.wanted("b").starting).toEqual([]);
    return cluster;
  }

  test("by relocation grants the replacement first, and starts it after the old container has exited", () => {
    const cluster = relocating();
    cluster.agents();
    expect(cluster.events("spare")).toEqual(["container.finished c-3 relocated", "container.started c-4"]);
    cluster.exit("c-4");
    expect(cluster.app("spare")).toMatchObject({ state: "succeeded", asks: [{ succeeded: 1, granted: 1 }] });
  });

  test("drops the replacement if the old container succeeded by itself", () => {
    const cluster = relocating();
    cluster.exit("c-3");
    expect(cluster.events("spare")).toEqual([
      "container.finished c-3 exited",
      "container.finished c-4 cancelled",
      "app.finished succeeded",
    ]);
  });

  test("runs the index again, once, if the replacement's node is lost first", () => {
    const cluster = relocating();
    cluster.removeNode("b");
    cluster.agents();
    expect(cluster.live("spare").map((id) => cluster.container(id))).toMatchObject([
      { id: "c-5", index: 0, node: "a" },
    ]);
  });
});

test("starved work starts again elsewhere, but only if there is room", () => {
  const cluster = full();
  cluster.measure("a", 0);
  borrow(cluster, 1, "1cpu");
  cluster.report("a", { starved: ["c-1", "c-3"] });
  expect(cluster.events("spare")).toEqual([]);
  cluster.addNode("b", "100cpu");
  cluster.report("a", { starved: ["c-1", "c-3"] });
  cluster.agents();
  expect([cluster.where("spare"), cluster.where("owner")]).toEqual([["b"], ["a", "a"]]);
  expect(cluster.app("spare").asks[0].failed).toBe(0);
});

describe("onPreempt", () => {
  function preempted(onPreempt, need, part) {
    const cluster = given({ tenants: { late: { min: { cpu: 4 } } }, nodes: { a: "8cpu 8Gi" } });
    cluster.run("owner", 2, "4cpu 3Gi", { ask: { onPreempt } });
    if (part !== undefined) cluster.measure("a", part);
    cluster.run("late", 1, need, { tenant: "late" });
    cluster.restart();
    cluster.wait("8s");
    cluster.agents();
    expect(cluster.container("c-3").state).toBe("running");
    return cluster;
  }

  test("pause frees the CPU, keeps the memory, and resumes when there is room", () => {
    const cluster = preempted("pause", "4cpu 1Gi");
    expect(cluster.events("owner")).toEqual(["container.preempting c-1", "container.paused c-1"]);
    expect([cluster.container("c-1"), cluster.free("a")]).toMatchObject([
      { state: "paused", pendingUpdate: undefined, deadlineAt: undefined },
      size("1Gi"),
    ]);
    cluster.update("c-1", "1cpu");
    cluster.restart();
    cluster.exit("c-3");
    cluster.agents();
    expect(cluster.events("owner")).toEqual(["update.denied c-1 paused", "container.resumed c-1"]);
    expect(cluster.free("a")).toEqual(size("2Gi"));
  });

  test("a paused container that is released is charged no CPU while it stops", () => {
    const cluster = preempted("pause", "4cpu");
    cluster.events("owner");
    cluster.release("c-1");
    expect(cluster.free("a").cpuMillis).toBe(0);
    cluster.agents();
    expect(cluster.events("owner")).toEqual(["container.finished c-1 released"]);
  });

  test("demote keeps the process running in measured room, and it is promoted again when it can be", () => {
    const cluster = preempted("demote", "4cpu 3Gi", 0.1);
    expect(cluster.events("owner")).toEqual(["container.preempting c-1", "container.updated c-1"]);
    expect(cluster.log.get(1).slice(-2)).toMatchObject([{ action: "demote" }, { cause: "eviction" }]);
    cluster.exit("c-3");
    cluster.agents();
    expect(types(cluster, "owner")).toBe("gg");
  });

  test.each([
    ["pause", "when memory is needed", "4cpu 3Gi", undefined],
    ["demote", "when nothing is measured", "4cpu", undefined],
    ["demote", "when the node is busy", "4cpu", 0.9],
  ])("%s becomes a stop %s", (action, _when, need, part) => {
    const [warning, end] = preempted(action, need, part).events("owner");
    expect(end).toBe(`container.finished ${warning.split(" ")[1]} preempted`);
  });

  test("a pause that the machine refuses becomes a stop", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    borrow(cluster, 1, "1cpu", { onPreempt: "pause" });
    cluster.run("owner", 1, "1cpu");
    cluster.wait("1s");
    const [{ update }] = cluster.wanted("a").terms;
    expect(update.paused).toBe(true);
    cluster.report("a", {
      containers: [{ id: "c-1", update: { id: update.id, denied: { code: "not-applied", message: "" } } }],
    });
    cluster.agents();
    expect(cluster.events("spare")).toEqual(["container.preempting c-1", "container.finished c-1 preempted"]);
  });
});

test.each([true, false])(
  "work that was killed for memory is not granted the same memory again (lent: %s)",
  (lendsMemory) => {
    const cluster = given({ nodes: { a: "4cpu 4Gi" } });
    cluster.run("owner", 1, "1cpu 3Gi");
    const [id] = borrow(cluster, 1, "1cpu 1Gi");
    cluster.measure("a", 0.97, { lendsMemory });
    cluster.report("a", { containers: [{ id, outcome: { reason: "pressure", message: "over 95% full" } }] });
    cluster.restart();
    cluster.wait("59m");
    expect(cluster.live("spare")).toEqual([]);
    cluster.measure("a", 0.5, { lendsMemory });
    expect(cluster.where("spare")).toEqual(["a"]);
    cluster.wait("1m");
    expect(cluster.node("a").record.cautiousUntil).toBeUndefined();
  },
);
