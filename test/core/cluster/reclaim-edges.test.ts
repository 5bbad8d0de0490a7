/** Mins that name different resources, containers that cannot be split, and searches that could run away. */
import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

const MASTER = { resources: size("1cpu"), launch: LAUNCH };
const warnings = (cluster) =>
  [...cluster.log.values()].flat().filter(({ type }) => type === "container.preempting").length;

function passMinutes(cluster, minutes) {
  for (let turn = 0; turn < 4 * minutes; turn++) {
    cluster.wait("15s");
    cluster.agents();
  }
}

function unchecked(config, nodes, capacity) {
  const cluster = Object.assign(given(config), { isChecked: false });
  for (let i = 0; i < nodes; i++) cluster.addNode(`n${i}`, capacity);
  return cluster;
}

test("a min in GPUs covers the master that its workers need", () => {
  const cluster = given({ tenants: { ml: { min: { gpus: 1 } }, web: { min: { cpu: 1 } } }, nodes: { a: "6cpu 1gpu" } });
  cluster.run("web", 99, "1cpu", { tenant: "web" });
  cluster.run("ml", 1, "4cpu 1gpu", { tenant: "ml", master: MASTER });
  passMinutes(cluster, 5);
  expect([cluster.queue("ml").guaranteed, warnings(cluster)]).toEqual([size("5cpu 1gpu"), 5]);
});

test("a queue that is past its min in CPU takes back its GPUs, and then gives up CPU before them", () => {
  const cluster = given({
    tenants: { ml: { min: { cpu: 2, gpus: 2 } }, late: { min: { cpu: 2 } } },
    nodes: { a: "8cpu 2gpu" },
  });
  cluster.run("hog", 2, "0.5cpu 1gpu");
  cluster.run("cpu", 5, "1cpu", { tenant: "ml" });
  cluster.run("gpu", 2, "1cpu 1gpu", { tenant: "ml" });
  passMinutes(cluster, 1);
  cluster.run("late", 2, "1cpu", { tenant: "late" });
  passMinutes(cluster, 1);
  expect(["gpu", "late"].map((name) => cluster.live(name).length)).toEqual([2, 2]);
});

test("a claim to a share leaves no queue under its min", () => {
  const cluster = given({
    tenants: { a: { min: { cpu: 5 } }, b: {} },
    policy: { fairShareAfter: "20s" },
    nodes: { n: "8cpu" },
  });
  for (const cpus of [4, 1, 3]) cluster.run(`a${cpus}`, 1, `${cpus}cpu`, { tenant: "a" });
  cluster.run("b", 1, "4cpu", { tenant: "b" });
  passMinutes(cluster, 5);
  expect(warnings(cluster)).toBe(0);
});

test("an ask that three times loses what it claimed waits an hour before it claims again", () => {
  const promised = (tenant) => ({ tenants: { red: {}, blue: {}, [tenant]: { min: { cpu: 1 } } } });
  const cluster = given({ ...promised("red"), nodes: { a: "1cpu" } });
  for (const tenant of ["blue", "red"]) cluster.run(tenant, 1, "1cpu", { tenant });
  const holders = ["red", "blue", "red", "blue", "red", "blue", "red"].map((tenant) => {
    cluster.configure(promised(tenant));
    passMinutes(cluster, 1);
    return cluster.nameOf(cluster.holding("a")[0]);
  });
  expect(holders).toEqual(["red", "blue", "red", "blue", "red", "blue", "blue"]);
  cluster.restart();
  passMinutes(cluster, 70);
  expect(cluster.live("red")).toHaveLength(1);
});

test("the one large victim that would do is found among hundreds of small ones that may not go", () => {
  const cluster = unchecked({ tenants: { hog: { min: { cpu: 27 } }, late: { min: { cpu: 8 } } } }, 1, "28cpu");
  const [large] = cluster.run("large", 1, "8cpu", { tenant: "hog" });
  cluster.wait("5m");
  cluster.run("small", 200, "0.1cpu", { tenant: "hog" });
  cluster.run("late", 1, "8cpu", { tenant: "late" });
  expect([cluster.events("large"), warnings(cluster)]).toEqual([[`container.preempting ${large}`], 1]);
});

test("a min is honoured on a node that has as many containers as it may", () => {
  const cluster = unchecked({ tenants: { late: { min: { cpu: 4 } } } }, 1, "64cpu");
  cluster.run("hog", 1000, "0.064cpu");
  cluster.run("late", 2, "1cpu", { tenant: "late" });
  passMinutes(cluster, 1);
  expect(cluster.live("late")).toHaveLength(2);
});

test("a fruitless search is spread over steps, and not repeated for equal asks", () => {
  const cluster = unchecked({ tenants: { hog: { min: { cpu: 9994 } }, late: { min: { cpu: 8 } } } }, 500, "20cpu");
  cluster.run("hog", 10_000, "1cpu", { tenant: "hog" });
  cluster.wait("0s");
  cluster.submit("late", { tenant: "late", asks: [{ name: "first", resources: size("8cpu") }] });
  expect(cluster.state.spell.looks).toBeLessThan(21_000);
  cluster.wait("0s");
  const { looks } = cluster.state.spell;
  cluster.allocate("late", { asks: [{ name: "second", resources: size("8cpu") }] });
  expect([cluster.state.spell.looks - looks, warnings(cluster)]).toEqual([0, 0]);
});

test("room that a dropped hold frees in the middle of a pass goes to an ask that was refused earlier in it", () => {
  const tenants = { first: { min: { cpu: 1 } }, late: { min: { cpu: 4 } }, keep: { min: { cpu: 4 } } };
  const cluster = given({ tenants, nodes: { a: "4cpu", b: "4cpu" } });
  const [kept] = cluster.run("keep", 1, "4cpu", { tenant: "keep", ask: { placement: { nodes: ["b"] } } });
  cluster.run("hog", 1, "2cpu");
  cluster.run("late", 2, "4cpu", { tenant: "late" });
  cluster.run("first", 1, "2cpu", { tenant: "first", ask: { placement: { avoidNodes: ["b"] } } });
  cluster.exit(kept);
  expect(cluster.live("first")).toHaveLength(1);
});
