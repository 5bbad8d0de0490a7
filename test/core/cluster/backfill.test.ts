import { expect, test } from "vitest";
import { given, leaseFor } from "./given.ts";

const MINUTE = 60_000;
const leased = (duration, fields) => ({ ask: { lease: leaseFor(duration), ...fields } });

/** A 4-CPU node with 3 in use for ten minutes, and an ask for all 4 waiting. */
function withWideWaiting() {
  const cluster = given({ nodes: { a: "4cpu" } });
  const [holder] = cluster.run("holder", 1, "3cpu", leased("10m"));
  cluster.run("wide", 1, "4cpu");
  return { cluster, holder };
}

test("held room goes to work whose lease ends in time, or that is opportunistic, and to no other", () => {
  const { cluster } = withWideWaiting();
  expect(cluster.run("unknown", 1, "0.25cpu")).toEqual([]);
  expect(cluster.run("long", 1, "0.25cpu", leased("11m"))).toEqual([]);
  expect(cluster.run("short", 1, "0.25cpu", leased("10m"))).toHaveLength(1);
  expect(cluster.run("spare", 1, "0.25cpu", { ask: { execution: "opportunistic" } })).toHaveLength(1);
  expect(cluster.explain("long").asks[0].ruledOut).toEqual({ held: 1 });
});

test("explain estimates the start from leases", () => {
  const { cluster } = withWideWaiting();
  expect(cluster.explain("wide").asks[0].expectedAt).toBe(cluster.now + 10 * MINUTE);
});

test("a hold survives a restart, and ends with its ask", () => {
  const { cluster } = withWideWaiting();
  cluster.run("long", 1, "1cpu");
  cluster.restart();
  expect(cluster.live("long")).toEqual([]);
  cluster.cancel("wide");
  expect(cluster.live("long")).toHaveLength(1);
});

test("a renewal that would delay a hold is denied", () => {
  const { cluster, holder } = withWideWaiting();
  cluster.run("long", 1, "1cpu");
  cluster.renew(holder, "1h");
  expect(cluster.events("holder")).toEqual([`update.denied ${holder} held`]);
});

test.each([
  ["with leases", leased("60s")],
  ["without leases", {}],
])("a large ask under an endless stream of small ones %s starts once the first of them are done", (_, terms) => {
  const cluster = given({ nodes: { a: "8cpu" } });
  const startedAt = new Map();
  const tick = () => {
    cluster.wait("5s");
    for (const id of cluster.live("stream")) {
      if (!startedAt.has(id)) startedAt.set(id, cluster.now);
      else if (cluster.now - startedAt.get(id) >= 50_000) cluster.exit(id);
    }
    cluster.agents();
  };
  for (let i = 0; i < 7; i++) {
    const [id] = cluster.run(`first-${i}`, 1, "1cpu", terms);
    cluster.wait("5s");
    startedAt.set(id, cluster.now);
  }
  const first = cluster.holding("a");
  cluster.run("stream", 100_000, "1cpu", terms);
  for (const id of first) {
    cluster.exit(id);
    tick();
  }
  expect(cluster.live("stream")).toHaveLength(8);

  cluster.run("large", 1, "8cpu");
  const askedAt = cluster.now;
  while (cluster.live("large").length === 0 && cluster.now - askedAt < 10 * MINUTE) tick();
  expect(cluster.now - askedAt).toBeLessThanOrEqual(MINUTE);
});

test("work that waits for GPUs does not idle the CPUs that it cannot use", () => {
  const cluster = given({ nodes: { a: "64cpu 4gpu" } });
  cluster.run("gpu", 20, "1cpu 1gpu", { priority: 10 });
  expect(cluster.run("cpu", 12, "16cpu")).toHaveLength(3);
});

test("nothing is held behind a service", () => {
  const cluster = given({ nodes: { a: "4cpu", b: "4cpu" } });
  cluster.run("web", 1, "1cpu", { ask: { lease: "forever", placement: { nodes: ["a"] } } });
  const batch = cluster.run("batch", 4, "1cpu", { ask: { placement: { nodes: ["b"] } } });
  cluster.run("wide", 1, "4cpu");
  cluster.run("small", 100, "1cpu");
  expect(cluster.where("small")).toEqual(["a", "a", "a"]);
  for (const id of batch) cluster.exit(id);
  expect(cluster.where("wide")).toEqual(["b"]);
});

test("a hold moves to a node that frees up first", () => {
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu" } });
  cluster.run("soon", 1, "1cpu", leased("10m", { placement: { nodes: ["a"] } }));
  const [late] = cluster.run("late", 1, "2cpu", leased("1h"));
  cluster.run("wide", 1, "2cpu");
  expect(cluster.run("small", 1, "1cpu")).toEqual([]);
  cluster.exit(late);
  expect([cluster.where("wide"), cluster.where("small")]).toEqual([["b"], ["a"]]);
});

test("a hold behind work that never ends moves on", () => {
  const cluster = given({ nodes: { a: "4cpu", b: "4cpu" } });
  cluster.run("stuck", 1, "1cpu", { ask: { placement: { nodes: ["a"] } } });
  const batch = cluster.run("batch", 4, "1cpu", { ask: { placement: { nodes: ["b"] } } });
  cluster.run("wide", 1, "4cpu");
  expect(cluster.run("small", 100, "1cpu")).toEqual([]);
  cluster.wait("11m");
  for (const id of batch) cluster.exit(id);
  expect([cluster.where("wide"), cluster.where("small")]).toEqual([["b"], ["a", "a", "a"]]);
});

test("growth that waits holds room as a large ask does", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  const [growing] = cluster.run("growing", 1, "1cpu", { priority: 10 });
  const others = cluster.run("stream", 100, "1cpu");
  cluster.update(growing, "4cpu");
  for (const id of others) cluster.exit(id);
  cluster.agents();
  expect(cluster.container(growing).resources.cpuMillis).toBe(4000);
});

test("short-first lets small work pass large work, but not for ever", () => {
  const cluster = given({ nodes: { a: "1cpu" }, tenants: { default: { order: "short-first" } } });
  const [holder] = cluster.run("holder", 1, "1cpu");
  cluster.run("long", 1, "1cpu", leased("1h"));
  cluster.wait("1m");
  cluster.run("short", 1, "1cpu", leased("1m"));
  cluster.wait("1h");
  cluster.run("latecomer", 1, "1cpu", leased("1m"));
  cluster.exit(holder);
  cluster.exit(cluster.live("short")[0]);
  expect([cluster.live("long").length, cluster.live("latecomer").length]).toEqual([1, 0]);
});

/** Jobs of one CPU and four minutes arrive once a minute. Gives how many minutes `large` waits, if under an hour. */
function waitAmongNewcomers(cluster, submitLarge) {
  const startedAt = new Map();
  for (let minute = -5; minute < 60; minute++) {
    cluster.run(`small${minute}`, 1, "1cpu", leased("5m"));
    if (minute === 0) submitLarge();
    for (const id of cluster.holding("a").filter((held) => cluster.nameOf(held).startsWith("small"))) {
      if (!startedAt.has(id)) startedAt.set(id, minute);
      else if (minute - startedAt.get(id) >= 3) cluster.exit(id);
    }
    if (cluster.live("large").length > 0) return minute;
    cluster.wait("1m");
    cluster.restart();
    cluster.agents();
  }
  return Infinity;
}

test("a large ask starts although every newcomer has a lower share", () => {
  const cluster = given({ nodes: { a: "4cpu" }, tenants: { default: {}, busy: {} } });
  cluster.addNode("b", "4cpu");
  cluster.run("web", 1, "4cpu", { tenant: "busy", ask: { lease: "forever", placement: { nodes: ["b"] } } });
  expect(waitAmongNewcomers(cluster, () => cluster.run("large", 1, "4cpu", { tenant: "busy" }))).toBeLessThanOrEqual(
    15,
  );
});

test.each(["fair", "fifo", "short-first"])("a large ask starts under its queue's max, in %s order", (order) => {
  const cluster = given({ nodes: { a: "16cpu" }, tenants: { default: { max: { cpu: 4 }, order } } });
  expect(waitAmongNewcomers(cluster, () => cluster.run("large", 1, "4cpu", leased("5m")))).toBeLessThanOrEqual(35);
});

test("headroom is not kept for good behind work that never ends", () => {
  const cluster = given({ nodes: { a: "16cpu" }, tenants: { default: { max: { cpu: 4 } } } });
  cluster.run("endless", 1, "1cpu");
  cluster.run("large", 1, "4cpu");
  cluster.wait("10m");
  expect(cluster.run("small", 1, "1cpu")).toEqual([]);
  cluster.restart();
  cluster.wait("10m");
  expect(cluster.live("small")).toHaveLength(1);
});

test("a hold that has nowhere to move lets go of work that never ends, until that has ended", () => {
  const cluster = given({ nodes: { a: "8cpu", b: "8cpu" }, tenants: { default: {}, other: {} } });
  const [endless] = cluster.run("endless", 1, "1cpu");
  cluster.run("mpi", 2, "8cpu", { ask: { gang: true } });
  expect(cluster.run("small", 1, "1cpu")).toEqual([]);
  cluster.wait("10m");
  cluster.exit(cluster.live("small")[0]);
  cluster.restart("1h");
  const [guest] = cluster.run("guest", 1, "1cpu", { tenant: "other" });
  for (const id of [guest, endless]) cluster.exit(id);
  expect(cluster.live("mpi")).toHaveLength(2);
});

test("a hold outwaits long work without a lease in the end", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("stream", 1000, "1cpu");
  cluster.run("large", 1, "2cpu");
  for (let halfHours = 0; halfHours < 12 && cluster.live("large").length === 0; halfHours++) {
    cluster.wait("30m");
    cluster.exit(cluster.live("stream")[0]);
  }
  expect(cluster.live("large")).toHaveLength(1);
});

test("room is not held from work of a higher priority", () => {
  const { cluster } = withWideWaiting();
  expect(cluster.run("ordinary", 1, "1cpu")).toEqual([]);
  expect(cluster.run("urgent", 1, "1cpu", { priority: 10 })).toHaveLength(1);
});

test("no hold is made on a node that will not outlast the lease", () => {
  const cluster = given({ nodes: { stable: "4cpu" } });
  cluster.addNode("spot", { capacity: "4cpu", endsAt: cluster.now + 90 * MINUTE });
  cluster.run("sooner", 1, "2cpu", leased("50m", { placement: { nodes: ["spot"] } }));
  cluster.run("later", 1, "2cpu", leased("55m", { placement: { nodes: ["stable"] } }));
  cluster.run("wide", 1, "4cpu", leased("1h"));
  expect(cluster.run("long", 1, "2cpu", leased("10h"))).toEqual([]);
  expect(cluster.explain("wide").asks[0].expectedAt).toBe(cluster.now + 55 * MINUTE);
});
