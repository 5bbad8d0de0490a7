import { expect, test } from "vitest";
import { given, size } from "./given.ts";

test("a container goes to the tightest node that holds it", () => {
  const cluster = given({ nodes: { large: "16cpu 64Gi", small: "2cpu 8Gi", medium: "4cpu 8Gi" } });
  cluster.run("etl", 1, "3cpu 1Gi");
  expect(cluster.where("etl")).toEqual(["medium"]);
});

test.each([
  ["memory", "1cpu 16Gi", "roomy"],
  ["GPUs", "1cpu 1gpu", "gpu"],
  ["an extra resource", "1cpu 1licence", "licensed"],
])("%s decides where there is room", (_what, need, node) => {
  const nodes = { tight: "2cpu 2Gi", roomy: "8cpu 32Gi", gpu: "8cpu 8Gi 1gpu", licensed: "8cpu 8Gi 1licence" };
  const cluster = given({ nodes });
  cluster.run("etl", 3, need);
  expect(new Set(cluster.where("etl"))).toEqual(new Set([node]));
  expect(cluster.app("etl").asks[0].waiting).toBeGreaterThan(0);
});

test("an extra resource may be named like a property of every object", () => {
  const cluster = given({ nodes: { a: "4cpu 1licence", b: "8cpu 1constructor" } });
  cluster.run("etl", 2, "1cpu 1constructor");
  expect(cluster.where("etl")).toEqual(["b"]);
});

test("a node takes only the tenants that it serves", () => {
  const cluster = given({
    tenants: { red: {}, blue: {} },
    nodes: { a: { capacity: "2cpu", tenants: ["red"] }, b: "4cpu" },
  });
  cluster.run("blue", 6, "1cpu", { tenant: "blue" });
  cluster.run("red", 1, "1cpu", { tenant: "red" });
  expect(cluster.where("blue")).toEqual(["b", "b", "b", "b"]);
  expect(cluster.where("red")).toEqual(["a"]);
});

test("0.1 and 0.2 of a CPU fit exactly in 0.3", () => {
  const cluster = given({ nodes: { a: "0.3cpu" } });
  cluster.run("first", 1, "0.1cpu");
  expect(cluster.run("second", 1, "0.2cpu")).toHaveLength(1);
});

test("freed room goes to the earliest ask that the node can ever hold", () => {
  const cluster = given({ nodes: { a: "3cpu" } });
  const [one] = cluster.run("holder", 3, "1cpu");
  for (const [name, need] of Object.entries({ wide: "4cpu", first: "1cpu", second: "1cpu" }))
    cluster.run(name, 1, need);
  cluster.exit(one);
  expect(["wide", "first", "second"].map((name) => cluster.live(name).length)).toEqual([0, 1, 0]);
});

test("an ask that no node can hold is granted when one joins", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  expect(cluster.run("etl", 1, "8cpu")).toEqual([]);
  cluster.addNode("b", "8cpu");
  expect(cluster.where("etl")).toEqual(["b"]);
});

test("a node holds at most 1,000 containers, and the rest wait", () => {
  const cluster = given({ nodes: { a: "64cpu" } });
  const [first] = cluster.run("tiny", 1001, "0.001cpu");
  expect(cluster.app("tiny").asks[0]).toMatchObject({ live: 1000, waiting: 1 });
  cluster.exit(first);
  expect(cluster.app("tiny").asks[0]).toMatchObject({ live: 1000, waiting: 0 });
});

test("a pass is bounded, and goes on in the next step", () => {
  const cluster = given({ nodes: Object.fromEntries(Array.from({ length: 7 }, (_, i) => [`n${i}`, "1000cpu"])) });
  cluster.submit("wide", { asks: [{ name: "main", count: 1_000_000, resources: size("1cpu") }] });
  expect(cluster.live("wide")).toHaveLength(5000);
  cluster.wait("1ms");
  expect(cluster.live("wide")).toHaveLength(7000);
});

test("a machine that comes back smaller is over-full, and takes nothing more", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  const [first, second] = cluster.run("etl", 3, "2cpu");
  cluster.report("a", { machine: { capacity: size("2cpu") } });
  cluster.exit(first);
  expect(cluster.holding("a")).toEqual([second]);
});
