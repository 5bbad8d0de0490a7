import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

const borrow = (cluster, name, count, resources, fields) =>
  cluster.run(name, count, resources, { ask: { execution: "opportunistic" }, ...fields });
const executions = (cluster, name) => cluster.live(name).map((id) => cluster.container(id).execution);

function makeWay(cluster) {
  cluster.wait("2s");
  cluster.agents();
}

test("opportunistic work runs in capacity that nobody holds, and no further", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("etl", 1, "1cpu");
  borrow(cluster, "spare", 9, "1cpu");
  expect(executions(cluster, "spare")).toEqual(Array(3).fill("opportunistic"));
  expect([cluster.free("a"), cluster.queue("default").opportunistic]).toEqual([size("3cpu"), size("3cpu")]);
});

test("it is shared by weight, apart from guaranteed work, and counts nothing towards min", () => {
  const cluster = given({ tenants: { red: { weight: 2 }, blue: { min: { cpu: 9 } } } });
  cluster.run("guaranteed", 3, "1cpu", { tenant: "red" });
  for (const tenant of ["red", "blue"]) borrow(cluster, tenant, 99, "1cpu", { tenant });
  cluster.addNode("a", "12cpu");
  expect(["guaranteed", "red", "blue"].map((name) => cluster.live(name).length)).toEqual([3, 6, 3]);
});

test.each([
  [{ max: { cpu: 2 } }, 2],
  [{ max: { cpu: 2 }, opportunisticMax: { cpu: 5 } }, 5],
])("under %j a queue may borrow %i CPUs besides its guaranteed ones", (limits, count) => {
  const cluster = given({ tenants: { default: limits }, nodes: { a: "16cpu" } });
  expect([cluster.run("etl", 9, "1cpu").length, borrow(cluster, "spare", 9, "1cpu").length]).toEqual([2, count]);
  expect(cluster.explain("spare").asks[0].message).toContain(`its opportunisticMax is ${count} CPU`);
});

test("`any` takes a guaranteed container while it can, and then borrows", () => {
  const cluster = given({ tenants: { default: { max: { cpu: 2 } } }, nodes: { a: "3cpu" } });
  cluster.run("etl", 9, "1cpu", { ask: { execution: "any" } });
  expect(executions(cluster, "etl")).toEqual(["guaranteed", "guaranteed", "opportunistic"]);
});

test("a guaranteed container is granted at once, and starts when the work that it displaces has gone", () => {
  const cluster = given({ nodes: { a: "4cpu 1gpu" } });
  borrow(cluster, "trainer", 1, "1cpu 1gpu");
  cluster.wait("1m");
  borrow(cluster, "spare", 3, "1cpu");
  cluster.submit("etl", { asks: [{ name: "main", resources: size("2cpu 1gpu"), launch: LAUNCH }] });
  expect(cluster.events("etl")).toEqual(["container.allocated c-5"]);
  expect(cluster.events("trainer")).toEqual(["container.preempting c-1"]);
  const [named, ...others] = cluster.events("spare");
  expect(others).toEqual([]);
  cluster.exit(named.split(" ")[1]);
  cluster.restart();
  expect(cluster.wanted("a").starting).toEqual([]);
  makeWay(cluster);
  expect(cluster.container("c-5").state).toBe("running");
  expect(cluster.app("trainer").asks[0]).toMatchObject({ waiting: 1, failed: 0 });
});

test("it goes where it displaces nothing, if there is such a node", () => {
  const cluster = given({ nodes: { tight: "2cpu", roomy: "8cpu" } });
  borrow(cluster, "spare", 1, "1cpu");
  cluster.run("etl", 2, "1cpu");
  expect([cluster.where("etl"), cluster.events("spare")]).toEqual([["tight", "roomy"], []]);
});

test("those named are spared if the grant is given up, which needs no word from the node", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  borrow(cluster, "spare", 1, "1cpu");
  cluster.run("etl", 1, "1cpu");
  cluster.cancel("etl");
  expect(cluster.events("etl")).toEqual(["container.finished c-2 cancelled", "app.finished cancelled"]);
  expect(cluster.events("spare")).toEqual(["container.preempting c-1", "container.spared c-1"]);
});

test("one that was named is never promoted", () => {
  const cluster = given({ nodes: { a: "3cpu" } });
  borrow(cluster, "spare", 1, "1cpu");
  cluster.wait("1m");
  borrow(cluster, "later", 2, "1cpu");
  cluster.run("etl", 1, "1cpu");
  cluster.update("c-2", "guaranteed");
  expect(cluster.events("later")).toEqual(["container.preempting c-2", "update.denied c-2 being-evicted"]);
});

test("growth displaces too, and reaches the node only when the room is free", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 1, "1cpu");
  borrow(cluster, "spare", 1, "1cpu");
  cluster.update("c-1", "2cpu");
  expect(cluster.wanted("a").terms).toMatchObject([{ id: "c-2", update: undefined }]);
  makeWay(cluster);
  expect([cluster.container("c-1").resources, cluster.holding("a")]).toEqual([size("2cpu"), ["c-1"]]);
});

test.each([
  ["demotion", "guaranteed", "opportunistic", "c-1"],
  ["promotion", "opportunistic", "guaranteed", "c-2"],
])("after a %s, victims are chosen by the types that containers have now", (_change, from, to, victim) => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.submit("etl", { asks: [{ name: "first", resources: size("1cpu"), execution: from, launch: LAUNCH }] });
  cluster.run("second", 1, "1cpu", { ask: { execution: from } });
  cluster.update("c-1", to);
  cluster.agents();
  cluster.run("better", 1, "1cpu");
  expect([...cluster.state.noticed].map((id) => `c-${id}`)).toEqual([victim]);
});

test("a node full of opportunistic containers by count still takes a guaranteed one", () => {
  const cluster = given({ nodes: { a: "64cpu" } });
  expect(borrow(cluster, "spare", 1001, "0.001cpu")).toHaveLength(1000);
  expect(cluster.run("etl", 1, "1cpu")).toHaveLength(1);
});

test("opportunistic containers are counted after a restart, and a repeated release takes nothing off twice", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  borrow(cluster, "spare", 3, "1cpu");
  cluster.run("keeps-it-open", 1, "1cpu");
  cluster.restart();
  expect([cluster.state.opportunisticCount, cluster.node("a").opportunistic]).toEqual([3, size("3cpu")]);
  for (const release of [["c-1"], ["c-1", "c-2", "c-3"]]) {
    cluster.allocate("spare", { release });
    cluster.agents();
  }
  expect([cluster.state.opportunisticCount, cluster.node("a").opportunistic]).toEqual([0, size("0cpu")]);
});

test("a starved container is not moved while its queue has borrowed more than it now may", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  borrow(cluster, "spare", 2, "1cpu");
  cluster.addNode("b", "2cpu");
  cluster.configure({ tenants: { default: { opportunisticMax: { cpu: 1 } } } });
  cluster.report("a", { starved: ["c-1"] });
  expect(cluster.live("spare")).toEqual(["c-1", "c-2"]);
});
