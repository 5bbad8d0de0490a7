import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

const zoned = (capacity, zone) => ({ capacity, labels: { zone } });
const FLEET = { a1: zoned("2cpu", "a"), a2: zoned("3cpu", "a"), b1: zoned("8cpu", "b"), bare: "9cpu" };

function placed(count, placement, nodes = FLEET) {
  const cluster = given({ nodes });
  cluster.run("etl", count, "1cpu", { ask: { placement } });
  return cluster;
}

const ask = (name, count, placement) => ({ name, count, resources: size("1cpu"), launch: LAUNCH, placement });
const nodesOf = (cluster, name) =>
  cluster
    .live("etl")
    .map((id) => cluster.container(id))
    .filter((c) => c.ask === name)
    .map(({ node }) => node);

test.each([
  [{ labels: { zone: "b" } }, ["b1", "b1", "b1"]],
  [{ labels: { zone: "c" } }, []],
  [{ nodes: ["a1", "gone"] }, ["a1", "a1"]],
  [{ nodes: [] }, ["a1", "a1", "a2"]],
  [{ avoidNodes: ["a1", "a2"] }, ["b1", "b1", "b1"]],
  [{ preferNodes: ["gone", "a1", "bare"] }, ["a1", "a1", "bare"]],
  [{ preferNodes: ["bare"], labels: { zone: "b" } }, ["b1", "b1", "b1"]],
  [{ spread: { by: "node", max: 1 } }, ["a1", "a2", "b1"]],
  [{ spread: { by: "zone" } }, ["a1", "b1"]],
  [{ spread: { by: "zone", max: 2 } }, ["a1", "a1", "b1"]],
])("three containers with %j go to %j", (placement, nodes) => {
  expect(placed(3, placement).where("etl")).toEqual(nodes);
});

test("an ask for a label that no node has is granted when a node brings it", () => {
  const cluster = placed(2, { labels: { zone: "c" } });
  cluster.addNode("c1", zoned("1cpu", "c"));
  cluster.report("bare", { machine: { capacity: size("9cpu"), labels: { zone: "c" } } });
  expect(cluster.where("etl")).toEqual(["c1", "bare"]);
});

test("under spread, a container's end lets the next one in, on any node with that value", () => {
  const cluster = placed(3, { spread: { by: "zone" }, labels: { zone: "a" } });
  cluster.restart();
  cluster.report("a1", { machine: { capacity: size("0cpu"), labels: { zone: "a" } } });
  cluster.exit("c-1");
  expect(cluster.where("etl")).toEqual(["a2"]);
});

test.each([
  [4, ["a1", "a1", "a2", "a2"]],
  [6, Array(6).fill("b1")],
  [20, Array(8).fill("b1")],
])("%i containers under same go where all fit most tightly, or else where most do", (count, nodes) => {
  expect(placed(count, { same: "zone" }).where("etl")).toEqual(nodes);
});

test("same holds for the whole ask, until no node has that value", () => {
  const cluster = given({ nodes: { a1: zoned("1cpu", "a") } });
  cluster.run("etl", 3, "1cpu", { ask: { placement: { same: "zone" } } });
  cluster.addNode("b1", zoned("1cpu", "b"));
  cluster.silence("a1");
  cluster.restart();
  cluster.report("a1", { containers: [{ id: "c-1", outcome: { reason: "exited", exitCode: 0, message: "" } }] });
  expect(cluster.where("etl")).toEqual(["a1"]);
  cluster.removeNode("a1");
  expect(cluster.where("etl")).toEqual(["b1"]);
});

test("near waits for the other ask, and then goes to its nodes", () => {
  const cluster = given({ nodes: FLEET });
  cluster.submit("etl", { asks: [ask("web", 3, { near: "cache" }), ask("cache", 1, { nodes: ["a2"] })] });
  expect(nodesOf(cluster, "web")).toEqual(["a2", "a2"]);
});

test.each([
  ["after", (web, db) => [db, web]],
  ["before", (web, db) => [web, db]],
])("apartFrom holds when the ask is placed %s the other", (_when, order) => {
  const cluster = given({ nodes: { a: "8cpu", b: "8cpu" } });
  cluster.submit("etl", { asks: order(ask("web", 2, { apartFrom: "db" }), ask("db", 2)) });
  expect([nodesOf(cluster, "web"), nodesOf(cluster, "db")].sort()).toEqual([
    ["a", "a"],
    ["b", "b"],
  ]);
});

test("work that needs no GPU stays off GPU nodes while there is other room", () => {
  expect(placed(9, undefined, { gpu: "1cpu 1gpu", plain: "8cpu" }).where("etl")).toEqual([
    ...Array(8).fill("plain"),
    "gpu",
  ]);
});

test("a managed master prefers a node that is not transient", () => {
  const cluster = given({ nodes: { spot: { capacity: "1cpu", transient: true }, stable: "8cpu" } });
  cluster.submit("etl", { master: { resources: size("1cpu"), launch: LAUNCH } });
  expect(cluster.where("etl")).toEqual(["stable"]);
});

test("explain counts the nodes that each filter rules out", () => {
  const nodes = { ...FLEET, down: zoned("8cpu", "a"), tiny: zoned("0.5cpu", "a"), avoided: zoned("8cpu", "a") };
  const cluster = given({ nodes });
  cluster.silence("down");
  cluster.run("ahead", 1, "100cpu");
  cluster.run("etl", 9, "1cpu", {
    ask: { placement: { labels: { zone: "a" }, avoidNodes: ["avoided"], spread: { max: 3 } } },
  });
  expect(cluster.explain("etl").asks).toEqual([
    {
      name: "main",
      execution: "guaranteed",
      waiting: 4,
      resources: size("1cpu"),
      reason: "no-room",
      message:
        "no node has room: of 7 nodes, 1 not ready, 2 without the labels, 1 avoided, 1 too small even when empty, 1 ruled out by `spread`, 1 short of CPU",
      position: 2,
      nodes: 7,
      ruledOut: { "not-ready": 1, labels: 2, avoidNodes: 1, "too-small": 1, spread: 1, cpu: 1 },
    },
  ]);
  expect(cluster.explain("ahead").asks[0]).toMatchObject({ reason: "no-match", position: 1 });
});

test.each([
  ["no-nodes", {}, {}, "has no nodes"],
  [
    "queue-max",
    { tenants: { default: { max: { cpu: 2 } } }, nodes: FLEET },
    {},
    "queue default has 2 CPU, and its max is 2 CPU",
  ],
  ["max-running", { nodes: FLEET }, { maxRunning: 2 }, "its maxRunning is 2"],
])("explain gives the reason %s", (reason, config, terms, message) => {
  const cluster = given(config);
  cluster.run("etl", 3, "1cpu", { ask: terms });
  expect(cluster.explain("etl").asks).toMatchObject([{ reason, message: expect.stringContaining(message) }]);
});

/** How many times a step reads a node's capacity: a measure of its work that does not depend on the machine. */
function looksDuring(cluster, action) {
  let looks = 0;
  for (const { record } of cluster.state.nodes.values()) {
    const { capacity } = record;
    Object.defineProperty(record, "capacity", { get: () => (++looks > 0 ? capacity : undefined), enumerable: false });
  }
  cluster.isChecked = false;
  action();
  return looks;
}

test.each([
  ["an extra resource", { resources: size("1cpu 1licence") }],
  ["a label", { resources: size("1cpu"), placement: { labels: { zone: "full" } } }],
  ["a label that no node has", { resources: size("1cpu"), placement: { labels: { zone: "none" } } }],
  ["a larger node", { resources: size("64cpu") }],
])("an exit does not go through the asks that wait for %s", (_what, fields) => {
  const nodes = Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`n${i}`, "4cpu 1licence"]));
  const cluster = given({ nodes: { ...nodes, full: zoned("1cpu", "full") } });
  cluster.run("licensed", 50, "1cpu 1licence");
  const [, other] = cluster.run("other", 2, "1cpu");
  cluster.submit("blocked", { asks: Array.from({ length: 500 }, (_, i) => ({ name: `a${i}`, ...fields })) });
  expect(looksDuring(cluster, () => cluster.exit(other))).toBeLessThan(20);
});
