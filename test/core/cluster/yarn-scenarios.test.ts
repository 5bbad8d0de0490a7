/**
 * Situations that Hadoop YARN's own tests set up (TestContainerResizing, TestIncreaseAllocationExpirer, TestAMRMClient
 * and TestOpportunisticContainerAllocatorAMService), restated for Heddle. Where Heddle differs on purpose, it says so.
 */
import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

const freeGiB = (cluster) =>
  [...cluster.state.nodesByName.keys()].reduce((sum, name) => sum + cluster.free(name).memoryMiB, 0) / 1024;
const sizesGiB = (cluster) => cluster.live("app").map((id) => cluster.container(id).resources.memoryMiB / 1024);

/** One application with running containers of these sizes. */
function running(nodes, sizes, config) {
  const cluster = given({ nodes, ...config });
  cluster.submit("app", {
    asks: sizes.map((resources, i) => ({ name: `ask${i}`, resources: size(resources), launch: LAUNCH })),
  });
  cluster.agents();
  cluster.events("app");
  return cluster;
}

test("an increase is in force after the node's answer", () => {
  const cluster = running({ a: "20Gi" }, ["1Gi"]);
  cluster.update("c-1", "3Gi");
  expect(sizesGiB(cluster)).toEqual([1]);
  cluster.agents();
  expect([sizesGiB(cluster), freeGiB(cluster)]).toEqual([[3], 17]);
});

test("a decrease frees its room too, but unlike in YARN only once the node has applied it", () => {
  const cluster = running({ a: "20Gi" }, ["3Gi"]);
  cluster.update("c-1", "1Gi");
  expect(cluster.queue("default").guaranteed).toEqual(size("3Gi"));
  cluster.agents();
  expect(cluster.queue("default").guaranteed).toEqual(size("1Gi"));
});

test("an increase that does not fit its node waits until a neighbour is released", () => {
  const cluster = running({ a: "8Gi", b: "8Gi" }, ["1Gi", "2Gi"]);
  cluster.update("c-1", "7Gi");
  cluster.agents();
  expect(cluster.container("c-1").pendingUpdate.state).toBe("waiting");
  cluster.release("c-2");
  cluster.agents();
  expect([sizesGiB(cluster), cluster.free("a")]).toEqual([[7], size("1Gi")]);
});

test("an update to the present size calls off the one that waits", () => {
  const cluster = running({ a: "8Gi", b: "8Gi" }, ["1Gi", "2Gi"]);
  cluster.update("c-1", "7Gi");
  cluster.allocate("app", { release: ["c-2"], update: [{ container: "c-1", resources: size("1Gi") }] });
  cluster.agents();
  expect(cluster.events("app").slice(0, 2)).toEqual(["update.cancelled c-1 replaced", "container.updated c-1"]);
  expect([cluster.container("c-1").version, cluster.free("a")]).toEqual([0, size("7Gi")]);
});

test("an increase past the queue's limit waits, and is charged nothing", () => {
  const cluster = running({ a: "16Gi" }, ["1Gi", "2Gi"], { tenants: { default: { max: { memory: "8Gi" } } } });
  cluster.update("c-2", "8Gi");
  expect(cluster.container("c-2").pendingUpdate.state).toBe("waiting");
  expect(cluster.queue("default")).toMatchObject({ guaranteed: size("3Gi"), held: size("0Gi") });
});

test("an increase that the node confirmed stays", () => {
  const cluster = running({ a: "20Gi" }, ["1Gi", "1Gi"]);
  cluster.update("c-2", "3Gi", { timeoutMs: 5000 });
  cluster.agents();
  cluster.wait("10s");
  expect([sizesGiB(cluster), freeGiB(cluster)]).toEqual([[1, 3], 16]);
});

test("there is no token to leave unused: an increase stays charged until the node answers, and a denial gives it back", () => {
  const cluster = running({ a: "20Gi" }, ["1Gi", "1Gi"]);
  cluster.update("c-2", "3Gi", { timeoutMs: 5000 });
  cluster.wait("10s");
  expect(freeGiB(cluster)).toBe(16);
  cluster.report("a", { containers: [{ id: "c-2", update: { id: 1, denied: { code: "not-applied", message: "" } } }] });
  expect([sizesGiB(cluster), freeGiB(cluster)]).toEqual([[1, 1], 18]);
});

test("an old version is rejected with the current one", () => {
  const cluster = running({ a: "20Gi" }, ["1Gi"]);
  cluster.update("c-1", "3Gi", { version: 0 });
  cluster.agents();
  cluster.update("c-1", "5Gi", { version: 0 });
  expect(cluster.log.get(1).at(-1)).toMatchObject({ code: "stale-version", container: { version: 1 } });
});

test("of two increases, it settles at the last that the node applied", () => {
  const cluster = running({ a: "20Gi" }, ["1Gi"]);
  cluster.update("c-1", "3Gi");
  cluster.update("c-1", "5Gi");
  cluster.report("a", { containers: [{ id: "c-1", update: { id: 1 } }] });
  cluster.report("a", { containers: [{ id: "c-1", update: { id: 2, denied: { code: "not-applied", message: "" } } }] });
  expect([sizesGiB(cluster), freeGiB(cluster)]).toEqual([[3], 17]);
});

test("decreases that follow increases all end at their last target, as nothing is rolled back", () => {
  const cluster = running({ a: "20Gi" }, ["3Gi", "3Gi", "3Gi"]);
  for (const id of cluster.live("app")) cluster.update(id, "6Gi");
  for (const [id, target] of Object.entries({ "c-1": "2Gi", "c-2": "4Gi", "c-3": "4Gi" })) cluster.update(id, target);
  cluster.agents();
  expect(sizesGiB(cluster)).toEqual([2, 4, 4]);
});

test("of several changes to three containers, the last of each stands and a release drops its own", () => {
  const cluster = running({ a: "8Gi" }, ["1Gi", "1Gi", "1Gi"]);
  const to = (container, resources) => ({ container, resources: size(resources) });
  const update = [to("c-1", "2Gi"), to("c-1", "4Gi"), to("c-1", "512Mi"), to("c-2", "2Gi"), to("c-3", "2Gi")];
  cluster.allocate("app", { update, release: ["c-3"] });
  cluster.agents();
  expect(sizesGiB(cluster)).toEqual([0.5, 2]);
  expect(cluster.events("app").filter((event) => event.startsWith("container.updated"))).toHaveLength(2);
});

test("opportunistic containers come in the same reply and take no guaranteed room, until one is promoted", () => {
  const cluster = running({ a: "4Gi", b: "4Gi", c: "4Gi", d: "4Gi" }, ["1Gi"]);
  cluster.allocate("app", {
    asks: [{ name: "spare", count: 2, resources: size("1Gi"), execution: "opportunistic", launch: LAUNCH }],
  });
  expect([cluster.live("app").length, freeGiB(cluster)]).toEqual([3, 15]);

  cluster.update("c-2", "guaranteed", { version: 0 });
  cluster.report("d", { containers: [{ id: "c-2", update: { id: 1 } }] });
  expect(cluster.container("c-2").execution).toBe("opportunistic");
  // YARN refuses a repeated promotion. Here it waits behind the first, and then has nothing left to do.
  cluster.update("c-2", "guaranteed");
  cluster.update("c-2", "guaranteed", { version: 1 });
  expect(cluster.log.get(1).at(-1)).toMatchObject({ code: "stale-version", container: { version: 0 } });
  cluster.agents();
  expect([cluster.container("c-2"), freeGiB(cluster)]).toMatchObject([{ execution: "guaranteed", version: 1 }, 14]);

  cluster.update("c-2", "opportunistic", { version: 1 });
  cluster.agents();
  expect([cluster.container("c-2"), freeGiB(cluster)]).toMatchObject([{ execution: "opportunistic", version: 2 }, 15]);
});
