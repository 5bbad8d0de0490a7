import { expect, test } from "vitest";
import { onReceipt, onReport } from "../../../src/core/cluster/nodes/reports.ts";
import { advance } from "../../../src/core/cluster/step.ts";
import { given, size } from "./given.ts";

const stateOf = (cluster, name) => cluster.node(name).record.state;

function withWorkOnA(fields) {
  const cluster = given({ nodes: { a: { capacity: "2cpu", ...fields }, b: "0cpu", c: "0cpu" } });
  cluster.run("etl", 1, "1cpu");
  return cluster;
}

test("an unreachable node gets no new work, and its containers run on", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  expect(cluster.run("more", 1, "1cpu")).toEqual([]);
  cluster.wait("4m");
  cluster.report("a", { holding: ["c-1"] });
  cluster.wait("1h");
  expect(cluster.events("etl")).toEqual(["node.changed a unreachable", "node.changed a ready"]);
  expect(cluster.holding("a")).toEqual(["c-1", "c-2"]);
});

test("after lostAfter its containers finish as lost, and a transient node is removed", () => {
  const cluster = withWorkOnA({ transient: true });
  cluster.silence("a");
  cluster.restart("2m");
  cluster.wait("3m");
  expect(cluster.events("etl").at(-1)).toBe("container.finished c-1 node-lost");
  expect(cluster.node("a")).toBeUndefined();
});

test("no node is lost before its object has been asked again", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  cluster.now += 300_000;
  advance(cluster.state, cluster.now);
  const { id, epoch } = cluster.node("a").record;
  expect([stateOf(cluster, "a"), cluster.state.undelivered.has(id)]).toEqual(["unreachable", true]);
  cluster.step((state) => onReceipt(state, id, { epoch: epoch + 1, alive: true }));
  expect(cluster.holding("a")).toEqual(["c-1"]);
});

test("while most nodes are silent, outageGrace replaces lostAfter", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  cluster.silence("b");
  cluster.wait("59m");
  expect(stateOf(cluster, "a")).toBe("unreachable");
  cluster.wait("1m");
  expect(stateOf(cluster, "a")).toBe("lost");
});

test("a node that is a little slower to return from an outage is not lost for that", () => {
  const cluster = withWorkOnA();
  for (const name of ["a", "b", "c"]) cluster.silence(name);
  cluster.wait("599s");
  for (const name of ["b", "c"]) cluster.report(name);
  cluster.wait("59s");
  expect(stateOf(cluster, "a")).toBe("unreachable");
  cluster.wait("1s");
  expect(stateOf(cluster, "a")).toBe("lost");
});

test("late word of an old silence changes nothing", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  cluster.report("a");
  cluster.step((state) => onReport(state, cluster.node("a"), { epoch: 2, alive: false }));
  expect(stateOf(cluster, "a")).toBe("ready");
});

test("a lost node that returns offers its room only once it has ended what it still ran", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  cluster.wait("5m");
  cluster.report("a", { holding: ["c-1"] });
  expect(cluster.wanted("a")).toMatchObject({ starting: [], running: [], stopping: [] });
  cluster.report("a", { holding: [] });
  expect(cluster.wanted("a").starting).toEqual(["c-2"]);
});

test("a node is told why it gets no work, again after a restart, so that its agent can put that right", () => {
  const cluster = withWorkOnA();
  cluster.report("a", { holding: ["c-9"], machine: { capacity: size("2cpu"), fault: "its disk is full" } });
  cluster.agents();
  cluster.restart();
  expect([...cluster.state.undelivered]).toEqual([cluster.node("a").record.id]);
  expect(cluster.wanted("a")).toMatchObject({ hasStrays: true, fault: "its disk is full" });
});

test("a node hears that an eviction is called off, even if the coordinator dies before it has said so", () => {
  const cluster = withWorkOnA();
  cluster.shrink("a", "drain", "1m");
  cluster.agents();
  cluster.shrink("a", "undrain");
  cluster.restart();
  expect([...cluster.state.undelivered]).toEqual([cluster.node("a").record.id]);
});

test("a stop ordered during an outage is carried out on return, and the node works again", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("first", 1, "1cpu");
  cluster.silence("a");
  cluster.cancel("first");
  cluster.run("second", 1, "1cpu");
  cluster.report("a", { holding: ["c-1"] });
  expect(cluster.wanted("a")).toMatchObject({ starting: [], stopping: [{ id: "c-1", reason: "cancelled" }] });
  cluster.agents();
  expect(cluster.container("c-2").state).toBe("running");
});

test("a name can be used again only once its node is lost", () => {
  const cluster = withWorkOnA();
  cluster.silence("a");
  expect(cluster.addNode("a", "8cpu").refused).toBe("name-in-use");
  cluster.wait("5m");
  expect(cluster.addNode("a", "8cpu")).toBeUndefined();
  expect(cluster.where("etl")).toEqual(["a"]);
});

test("a node speaks for its own containers alone, and a repeated outcome counts once", () => {
  const cluster = withWorkOnA();
  const containers = [{ id: "c-1", outcome: { reason: "exited", exitCode: 0, message: "" } }];
  cluster.report("b", { containers });
  expect(cluster.events("etl")).toEqual([]);
  cluster.report("a", { containers: [...containers, ...containers] });
  cluster.report("a", { containers });
  expect(cluster.events("etl")).toEqual(["container.finished c-1 exited", "app.finished succeeded"]);
});

test("after a restart, launches and stops that were not confirmed are sent again", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 3, "1cpu");
  cluster.exit("c-1");
  cluster.allocate("etl", { release: ["c-2"] });
  const before = cluster.wanted("a");
  cluster.restart();
  expect([...cluster.state.undelivered]).toEqual([cluster.node("a").record.id]);
  expect(cluster.wanted("a")).toEqual(before);
  expect(before.launches).toHaveLength(1);
});

test("every node is audited in turn", () => {
  const cluster = given({ nodes: Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`n${i}`, "1cpu"])) });
  cluster.wait("10m");
  expect(cluster.state.undelivered.size).toBe(3);
  cluster.wait("4h");
  expect(cluster.state.undelivered.size).toBe(50);
});

test("a token for one tenant cannot take the name of another tenant's lost node", () => {
  const cluster = given({
    tenants: { red: {}, blue: {} },
    nodes: { a: { capacity: "1cpu", tenants: ["red"] }, b: "1cpu", c: "1cpu" },
  });
  cluster.silence("a");
  cluster.wait("5m");
  expect(cluster.addNode("a", { capacity: "1cpu", allowed: ["blue"] }).refused).toBe("name-in-use");
  expect(cluster.addNode("a", { capacity: "1cpu", allowed: ["red"] })).toBeUndefined();
});
