import { expect, test } from "vitest";
import { submit } from "../../../src/core/cluster/apps/submit.ts";
import { enrol } from "../../../src/core/cluster/nodes/nodes.ts";
import { isRefusal } from "../../../src/protocol/problems.ts";
import { given, LAUNCH, size } from "./given.ts";

const SHARED = { red: {}, blue: {} };
const TINY = "0.001cpu 1Mi";
const red = (ask) => ({ tenant: "red", ask });
const blue = (ask) => ({ tenant: "blue", ask });

/** Repeats the action within one step until it is refused. */
function untilRefused(cluster, action) {
  return cluster.step((state) => {
    for (let count = 0; count <= 100_000; count++) {
      const result = action(state, count);
      if (isRefusal(result)) return [count, result.refused];
    }
  });
}

const submitAll = (cluster, tenant, asks) =>
  untilRefused(cluster, (state) => submit(state, tenant, { name: "x", asks }));

test("a cluster takes 5,000 nodes", () => {
  const add = (state, i) => enrol(state, `id-${i}`, { name: `n${i}`, capacity: size("1cpu") }, "*");
  expect(untilRefused(given(), add)).toEqual([5000, "limit-reached"]);
});

test.each([
  ["default", {}],
  ["red", { red: {} }],
])("tenant %s, which is alone, reaches the cluster's limit on applications", (tenant, tenants) => {
  expect(submitAll(given({ tenants }), tenant)).toEqual([10_000, "limit-reached"]);
});

test("a tenant takes three quarters of the applications that the others leave, in all of its queues together", () => {
  const cluster = given({ tenants: { red: { queues: { default: {}, etl: {} } }, blue: {} } });
  cluster.submit("first", { tenant: "red", queue: "etl" });
  expect(submitAll(cluster, "red")).toEqual([7499, "limit-reached"]);
  cluster.cancel("first");
  cluster.restart();
  expect(submitAll(cluster, "red")).toEqual([1, "limit-reached"]);
  expect(submitAll(cluster, "blue")).toEqual([1875, "limit-reached"]);
});

test.each([
  [{ red: {} }, 50_000],
  [SHARED, 37_500],
])("among the tenants %j, one has at most %i asks, by submitting or by allocating", (tenants, most) => {
  const cluster = given({ tenants });
  cluster.submit("open", { tenant: "red" });
  const asks = Array.from({ length: 500 }, (_, i) => ({ name: `a${i}`, count: 0 }));
  expect(submitAll(cluster, "red", asks)).toEqual([most / 500, "limit-reached"]);
  cluster.allocate("open", { asks: [{ name: "more" }] });
  expect(cluster.events("open")).toEqual(["request.rejected limit-reached more"]);
  if (tenants === SHARED) expect(cluster.submit("other", { tenant: "blue", asks })).toBeUndefined();
});

test("an ask with a long placement counts for many, however it came by it, and until it is gone", () => {
  const cluster = given({ tenants: SHARED });
  const placement = { avoidNodes: Array.from({ length: 1000 }, (_, i) => String(i).padEnd(61, "x")) };
  cluster.submit("grown", { tenant: "red", asks: [{ name: "a" }, { name: "b" }] });
  cluster.allocate("grown", { asks: [{ name: "a", placement }] });
  cluster.restart();
  // Each counts for 251 of the tenant's 37,500.
  expect(submitAll(cluster, "red", [{ name: "a", placement }])).toEqual([148, "limit-reached"]);
  cluster.allocate("grown", {
    asks: [
      { name: "a", count: 2 },
      { name: "b", placement },
    ],
  });
  expect(cluster.events("grown")).toEqual(["request.rejected limit-reached b"]);
  cluster.cancel("grown");
  expect(submitAll(cluster, "red", [{ name: "a", placement }])).toEqual([1, "limit-reached"]);
});

function withEndlessAsk(tenants) {
  const nodes = Object.fromEntries(Array.from({ length: 140 }, (_, i) => [`n${i}`, "64cpu 64Gi"]));
  const cluster = given({ tenants, nodes });
  cluster.isChecked = false;
  cluster.submit("wide", { tenant: "red", asks: [{ name: "main", count: 200_000, resources: size(TINY) }] });
  cluster.wait("0s");
  return cluster;
}

test("a tenant that is alone reaches the cluster's limit on containers, and then its asks wait", () => {
  const cluster = withEndlessAsk({ red: {} });
  expect([cluster.live("wide").length, cluster.explain("wide").asks[0].reason]).toEqual([100_000, "cluster-limit"]);
});

test("a tenant at its limit on containers waits, goes on when one ends, and keeps nobody else out", () => {
  const cluster = withEndlessAsk(SHARED);
  expect([cluster.live("wide").length, cluster.explain("wide").asks[0].reason]).toEqual([75_000, "tenant-limit"]);
  cluster.release("c-1");
  expect(cluster.live("wide").at(-1)).toBe("c-75001");
  cluster.submit("small", { tenant: "blue", asks: [{ name: "main", count: 10 }] });
  expect(cluster.live("small")).toHaveLength(10);
});

test("tiny containers cannot fill a node's count against another tenant's min", () => {
  const cluster = given({ tenants: { red: {}, blue: { min: { cpu: 32 } } }, nodes: { a: "64cpu 64Gi" } });
  expect(cluster.run("tiny", 1000, TINY, red())).toHaveLength(750);
  expect(cluster.explain("tiny").asks[0].ruledOut).toEqual({ "container-limit": 1 });
  cluster.restart();
  cluster.exit("c-1");
  expect(cluster.live("tiny").at(-1)).toBe("c-751");
  expect(cluster.run("promised", 32, "1cpu 1Gi", blue())).toHaveLength(32);
});

test("a node that serves one tenant takes 1,000 of its containers", () => {
  const cluster = given({ tenants: SHARED, nodes: { a: { capacity: "64cpu 64Gi", tenants: ["red"] } } });
  expect(cluster.run("tiny", 1001, TINY, red())).toHaveLength(1000);
});

test("a gang gets no more of a node's count than single containers do", () => {
  const cluster = given({ tenants: SHARED, nodes: { a: "64cpu 64Gi" } });
  expect(cluster.run("large", 751, TINY, red({ gang: true }))).toHaveLength(0);
  expect(cluster.run("fitting", 750, TINY, red({ gang: true }))).toHaveLength(750);
});

test("promotion gets a tenant no more of a node's count", () => {
  const cluster = given({ tenants: SHARED, nodes: { a: "64cpu 64Gi" } });
  const borrowed = cluster.run("borrowed", 750, TINY, red({ execution: "opportunistic" }));
  expect(cluster.run("owned", 740, TINY, red())).toHaveLength(740);
  cluster.allocate("borrowed", { update: borrowed.map((container) => ({ container, execution: "guaranteed" })) });
  cluster.agents();
  expect(borrowed.filter((id) => cluster.container(id).execution === "guaranteed")).toHaveLength(10);
  expect(cluster.run("other", 100, TINY, blue())).toHaveLength(100);
});

test("taking capacity back gets a tenant no more of a node's count", () => {
  const cluster = given({ tenants: { red: { min: { cpu: 2 } }, blue: {} }, nodes: { a: "2cpu 64Gi" } });
  cluster.run("large", 1, "2cpu 1Gi", blue());
  cluster.submit("tiny", {
    tenant: "red",
    asks: [{ name: "main", count: 1000, resources: size(TINY), launch: LAUNCH }],
  });
  cluster.wait("15s");
  cluster.agents();
  expect(cluster.live("tiny")).toHaveLength(750);
});

test("a tenant has at most 10,000 waiting updates", () => {
  const nodes = Object.fromEntries(Array.from({ length: 11 }, (_, i) => [`n${i}`, "1cpu"]));
  const cluster = given({ nodes });
  cluster.isChecked = false;
  cluster.submit("wide", { asks: [{ name: "main", count: 11_000, resources: size("0.001cpu") }] });
  cluster.wait("0s");
  cluster.events("wide");
  const growing = cluster.live("wide").slice(0, 10_001);
  cluster.allocate("wide", { update: growing.map((container) => ({ container, resources: { cpuMillis: 2 } })) });
  expect(cluster.events("wide")).toEqual(["update.denied c-10001 limit-reached"]);
});

test("a promotion keeps its opportunistic quota until the node has answered, since it may be denied", () => {
  const cluster = given({ tenants: { default: { opportunisticMax: { cpu: 1 } } }, nodes: { a: "4cpu" } });
  cluster.run("spare", 2, "1cpu", { ask: { execution: "opportunistic" } });
  cluster.update("c-1", "guaranteed");
  expect(cluster.live("spare")).toEqual(["c-1"]);
  const [{ update }] = cluster.wanted("a").terms;
  const denied = { code: "not-applied", message: "" };
  cluster.report("a", { containers: [{ id: "c-1", update: { id: update.id, denied } }] });
  expect(cluster.live("spare")).toEqual(["c-1"]);
  cluster.update("c-1", "guaranteed");
  cluster.agents();
  expect(cluster.live("spare")).toEqual(["c-1", "c-2"]);
});

test("an ask counts once more for each 16 KiB of its launch, also after a restart and until it is replaced", () => {
  const cluster = given();
  cluster.submit("large", { asks: [{ name: "a", launch: { ...LAUNCH, files: { data: "é".repeat(80_000) } } }] });
  cluster.restart();
  expect(cluster.state.askCounts.of("default")).toBe(10);
  cluster.allocate("large", { asks: [{ name: "a", launch: LAUNCH }] });
  expect(cluster.state.askCounts.of("default")).toBe(1);
});
