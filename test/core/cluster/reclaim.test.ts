import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

/** `hog` has filled the cluster with containers of one CPU, each started a minute after the one before. */
function filled(config, slots = 4) {
  const cluster = given({ nodes: { a: `${slots}cpu` }, ...config, tenants: { hog: {}, ...config.tenants } });
  cluster.run("hog", 1, "1cpu", { tenant: "hog" });
  for (let count = 2; count <= slots; count++) {
    cluster.wait("1m");
    cluster.allocate("hog", { asks: [{ name: "main", count }] });
    cluster.agents();
  }
  cluster.events("hog");
  return cluster;
}

const withMin = (min, more) => ({ tenants: { late: { min }, ...more } });
const late = (cluster, count, resources = "1cpu", fields = {}) =>
  cluster.run("late", count, resources, { tenant: "late", ...fields });
const warned = (cluster) => [...cluster.state.noticed].sort((a, b) => a - b).map((id) => `c-${id}`);

function runOut(cluster) {
  cluster.wait("15s");
  cluster.agents();
}

test("a queue under its min takes that much back, from the work that has run least, after a warning", () => {
  const cluster = filled(withMin({ cpu: 2 }));
  late(cluster, 10);
  expect(cluster.events("hog")).toEqual(["container.preempting c-4", "container.preempting c-3"]);
  expect(cluster.log.get(1).at(-1)).toMatchObject({ deadlineAt: cluster.now + 15_000, shortfall: size("1cpu") });
  expect(cluster.explain("late").asks).toMatchObject([{ reason: "reclaiming", expectedAt: cluster.now + 15_000 }]);
  runOut(cluster);
  expect(cluster.events("hog").sort()).toEqual([
    "container.finished c-3 preempted",
    "container.finished c-4 preempted",
  ]);
  expect(cluster.live("late")).toHaveLength(2);
  expect(cluster.app("hog").asks[0]).toMatchObject({ live: 2, waiting: 2, failed: 0 });
});

test("SIGTERM comes early enough for the deadline, and the agent is told the times", () => {
  const cluster = filled(withMin({ cpu: 1 }));
  late(cluster, 1);
  const [{ eviction }] = cluster.wanted("a").terms;
  expect([eviction.stopAt, eviction.killAt, eviction.deadlineAt].map((at) => at - cluster.now)).toEqual([
    7500, 14_500, 15_000,
  ]);
  cluster.wait("7249ms");
  expect(cluster.container("c-4").state).toBe("running");
  cluster.wait("1ms");
  expect(cluster.container("c-4").state).toBe("stopping");
});

test("a victim's own queue sets its grace", () => {
  const cluster = filled(withMin({ cpu: 1 }, { hog: { preemptionGrace: "2m" } }));
  late(cluster, 1);
  expect(cluster.container("c-4").deadlineAt).toBe(cluster.now + 120_000);
});

test.each([
  ["its master frees the shortfall another way", (cluster) => cluster.allocate("hog", { release: ["c-1"] })],
  ["the need passes", (cluster) => cluster.cancel("late")],
  ["a node joins", (cluster) => cluster.addNode("b", "1cpu")],
  ["the min is taken away", (cluster) => cluster.configure({ tenants: { hog: {}, late: {} } })],
])("a victim is spared when %s", (_when, change) => {
  const cluster = filled(withMin({ cpu: 1 }));
  late(cluster, 1);
  change(cluster);
  cluster.agents();
  expect(cluster.events("hog")).toContain("container.spared c-4");
  expect(cluster.wanted("a").terms).toBeUndefined();
  runOut(cluster);
  expect(cluster.container("c-4").state).toBe("running");
});

test("the freed room is held for whom it was freed, across a restart", () => {
  const cluster = filled(withMin({ cpu: 2 }, { other: { weight: 100 } }));
  cluster.run("other", 5, "1cpu", { tenant: "other" });
  late(cluster, 1, "2cpu");
  cluster.exit("c-4");
  cluster.restart();
  expect(cluster.explain("other").asks[0].ruledOut).toEqual({ held: 1 });
  runOut(cluster);
  expect([cluster.live("late").length, cluster.live("other").length]).toEqual([1, 0]);
});

test("nothing is evicted unless the whole container can then be placed", () => {
  const cluster = given({ ...withMin({ cpu: 4 }, { safe: { min: { cpu: 1 } }, hog: {} }), nodes: { a: "4cpu" } });
  cluster.run("safe", 1, "1cpu", { tenant: "safe" });
  cluster.run("hog", 3, "1cpu", { tenant: "hog" });
  late(cluster, 1, "4cpu");
  cluster.wait("1m");
  expect(warned(cluster)).toEqual([]);
  cluster.exit("c-1");
  cluster.wait("2s");
  expect(warned(cluster)).toEqual(["c-2", "c-3", "c-4"]);
});

test("victims are chosen on a node that the placement rules allow", () => {
  const cluster = given({ ...withMin({ cpu: 4 }), nodes: { a: "2cpu", b: "2cpu", c: "2cpu" } });
  cluster.run("hog", 6, "1cpu");
  late(cluster, 3, "1cpu", { ask: { placement: { avoidNodes: ["c"], spread: { max: 1 } } } });
  runOut(cluster);
  expect([cluster.where("late").sort(), cluster.live("hog").length]).toEqual([["a", "b"], 4]);
});

test("one large victim serves several small containers", () => {
  const cluster = given({ ...withMin({ cpu: 4 }), nodes: { a: "4cpu", b: "4cpu" } });
  cluster.run("hog", 2, "4cpu");
  late(cluster, 4);
  expect(warned(cluster)).toHaveLength(1);
});

test("no queue is taken below its own min for more than one container", () => {
  const cluster = filled(withMin({ cpu: 4 }, { hog: { min: { cpu: 3 } } }));
  late(cluster, 4);
  expect(warned(cluster)).toEqual(["c-4"]);
});

test("a queue takes its min back from a sibling when their tenant is at its max, wherever that sibling runs", () => {
  const red = { max: { cpu: 2 }, queues: { web: { min: { cpu: 1 } }, etl: {} } };
  const cluster = given({ tenants: { red }, nodes: { a: "2cpu", b: "8cpu" } });
  cluster.run("etl", 5, "1cpu", { tenant: "red", queue: "etl" });
  cluster.run("web", 5, "1cpu", { tenant: "red", queue: "web", ask: { placement: { nodes: ["b"] } } });
  expect(warned(cluster)).toHaveLength(1);
  runOut(cluster);
  expect([cluster.where("etl"), cluster.where("web")]).toEqual([["a"], ["b"]]);
});

test("a queue takes from its sibling and from another tenant within one grace period", () => {
  const red = { min: { cpu: 4 }, queues: { web: { min: { cpu: 4 } }, etl: {} } };
  const cluster = given({ tenants: { red }, nodes: { a: "6cpu" } });
  cluster.run("hog", 4, "1cpu");
  cluster.wait("1m");
  cluster.run("etl", 2, "1cpu", { tenant: "red", queue: "etl" });
  cluster.run("web", 9, "1cpu", { tenant: "red", queue: "web" });
  runOut(cluster);
  expect(["hog", "etl", "web"].map((name) => cluster.live(name).length)).toEqual([2, 0, 4]);
});

test("an unstarted container goes before a running one, and a master last", () => {
  const cluster = given({ ...withMin({ cpu: 2 }), nodes: { a: "3cpu" } });
  cluster.submit("hog", {
    master: { resources: size("1cpu"), launch: LAUNCH },
    asks: [{ name: "work", count: 2, resources: size("1cpu") }],
  });
  cluster.allocate("hog", { start: [{ container: "c-3", launch: LAUNCH }] });
  cluster.agents();
  late(cluster, 1);
  expect(warned(cluster)).toEqual(["c-2"]);
  cluster.allocate("late", { asks: [{ name: "main", count: 2 }] });
  expect(warned(cluster)).toEqual(["c-2", "c-3"]);
});

test("low priority makes a tenant's own work cheaper, and high priority makes no other tenant's", () => {
  const victimWith = (priority, second) => {
    const cluster = given({ ...withMin({ cpu: 1 }, { red: {}, blue: {} }), nodes: { a: "2cpu" } });
    cluster.run("older", 1, "1cpu", { tenant: "red" });
    cluster.wait("1m");
    cluster.run("newer", 1, "1cpu", { tenant: second, priority });
    cluster.wait("1m");
    late(cluster, 1);
    return warned(cluster);
  };
  expect([victimWith(0, "red"), victimWith(100, "red"), victimWith(100, "blue")]).toEqual([["c-2"], ["c-1"], ["c-2"]]);
});

test("the weights of the cost are configurable", () => {
  const victimUnder = (eviction) => {
    const cluster = given({ ...withMin({ cpu: 1 }), policy: { eviction }, nodes: { a: "5cpu" } });
    cluster.run("small-and-old", 1, "1cpu");
    cluster.wait("1h");
    cluster.run("large-and-new", 1, "4cpu");
    late(cluster, 1);
    return warned(cluster);
  };
  expect([victimUnder({}), victimUnder({ runningTime: 0 })]).toEqual([["c-2"], ["c-1"]]);
});

test("victims are ranked by their state at the time of the decision", () => {
  const cluster = filled(withMin({ cpu: 1 }), 2);
  cluster.allocate("hog", { release: ["c-1"] });
  cluster.submit("late", { tenant: "late", asks: [{ name: "main", resources: size("1cpu") }] });
  expect(warned(cluster)).toEqual(["c-1"]);
  cluster.agents();
  expect([cluster.live("hog"), cluster.live("late")]).toEqual([["c-2"], ["c-3"]]);
});

test("a queue that is over its min waits, and does not evict one that has none", () => {
  const tenants = { a: { min: { cpu: "150m" } }, b: { min: { cpu: "150m" } }, e: {} };
  const cluster = given({ tenants, nodes: { node: "0.3cpu" } });
  cluster.run("a", 5, "0.05cpu", { tenant: "a" });
  cluster.run("e", 1, "0.05cpu", { tenant: "e" });
  cluster.allocate("a", { asks: [{ name: "main", count: 6 }] });
  cluster.wait("1h");
  expect(cluster.events("e")).toEqual([]);
  expect(cluster.app("a").asks[0].waiting).toBe(1);
});

test("by default, nothing but a min preempts", () => {
  const cluster = filled({ tenants: { late: { weight: 100 } } });
  late(cluster, 4, "1cpu", { priority: 1000 });
  cluster.wait("1d");
  expect(cluster.events("hog")).toEqual([]);
});

test("with fairShareAfter, a queue left under half its share for that long takes its share", () => {
  const cluster = filled({ tenants: { late: { weight: 3 } }, policy: { fairShareAfter: "1m" } }, 8);
  late(cluster, 100);
  cluster.restart("30s");
  cluster.wait("29s");
  expect(warned(cluster)).toEqual([]);
  cluster.wait("1s");
  runOut(cluster);
  cluster.events("hog");
  cluster.wait("1h");
  expect([cluster.live("hog").length, cluster.live("late").length, cluster.events("hog")]).toEqual([2, 6, []]);
});

test("a queue that has half of its share does not", () => {
  const cluster = given({ tenants: { late: {} }, policy: { fairShareAfter: "1m" }, nodes: { a: "8cpu" } });
  cluster.run("hog", 6, "1cpu");
  late(cluster, 100);
  cluster.wait("1h");
  expect(warned(cluster)).toEqual([]);
});
