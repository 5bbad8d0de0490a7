import { describe, expect, test } from "vitest";
import { given, LAUNCH, leaseFor, size } from "./given.ts";

const MINUTE = 60_000;
const leased = (duration, onExpiry) => ({ ask: { lease: leaseFor(duration, onExpiry) } });
const FOREVER = { ask: { lease: "forever" } };

describe("a lease", () => {
  test("is announced a minute before its end, and then ends the container", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    expect(cluster.container(id).leaseEndsAt).toBe(cluster.now + 10 * MINUTE);
    cluster.wait("539s");
    expect(cluster.events("etl")).toEqual([]);
    cluster.wait("1s");
    expect(cluster.events("etl")).toEqual([`container.expiring ${id}`]);
    cluster.wait("1m");
    cluster.agents();
    expect(cluster.events("etl")).toEqual([`container.finished ${id} lease-expired`, "app.finished failed"]);
  });

  test("is sent to the agent with the launch, so that it ends without the server", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const ask = { name: "main", count: 1, resources: size("1cpu"), launch: LAUNCH, lease: leaseFor("10m") };
    cluster.submit("etl", { asks: [ask] });
    expect(cluster.wanted("a").terms).toMatchObject([{ lease: { endsAt: cluster.now + 10 * MINUTE, stops: true } }]);
  });

  test("keeps its end across a restart, and warns once", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    cluster.wait("570s");
    cluster.restart("10s");
    cluster.wait("19s");
    expect(cluster.events("etl")).toEqual([`container.expiring ${id}`]);
    cluster.wait("1s");
    expect(cluster.container(id).state).toBe("stopping");
  });

  test("that demotes lets the container go on as opportunistic, with no end", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("burst", 1, "1cpu", leased("10m", "demote"));
    cluster.wait("10m");
    cluster.agents();
    cluster.wait("1h");
    expect(cluster.container(id)).toMatchObject({ state: "running", execution: "opportunistic" });
    expect(cluster.container(id).leaseEndsAt).toBeUndefined();
    expect(cluster.free("a").cpuMillis).toBe(1000);
  });

  test("that has just ended promises its room to waiting work any moment now", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    cluster.run("etl", 2, "1cpu", leased("10m"));
    cluster.wait("10m");
    expect(cluster.explain("etl").asks[0].message).toMatch(/enough is free any moment now$/);
  });

  test("is the queue's maxLease if none is given, and may not be longer", () => {
    const cluster = given({ nodes: { a: "1cpu" }, tenants: { default: { maxLease: "1h" } } });
    const [id] = cluster.run("etl", 1, "1cpu");
    expect(cluster.container(id).leaseEndsAt).toBe(cluster.now + 60 * MINUTE);
    for (const lease of ["forever", leaseFor("61m")]) {
      const refusal = cluster.submit("long", { asks: [{ name: "main", count: 1, launch: LAUNCH, lease }] });
      expect(JSON.stringify(refusal)).toContain("lasts at most 1h");
    }
  });
});

describe("work that has outlasted a lease that demotes", () => {
  const main = { name: "main", resources: size("1cpu"), launch: LAUNCH, lease: leaseFor("10m", "demote") };

  function outlasted(config, asks = [{ ...main, count: 3 }]) {
    const cluster = given({ nodes: { a: "1cpu" }, ...config });
    cluster.submit("etl", { asks });
    cluster.agents();
    outlast(cluster);
    return cluster;
  }

  function outlast(cluster) {
    for (const duration of ["10m", "5m"]) {
      cluster.wait(duration);
      cluster.agents();
    }
  }

  test.each([
    ["next indexes", {}, undefined],
    ["next indexes, though their queue is under its min", { tenants: { default: { min: { cpu: 1 } } } }, undefined],
    ["other asks", {}, ["a", "b", "c"].map((name) => ({ ...main, name }))],
  ])("is not displaced by its job's %s", (_, config, asks) => {
    const cluster = outlasted(config, asks);
    for (const id of ["c-1", "c-2", "c-3"]) {
      expect(cluster.live("etl")).toEqual([id]);
      cluster.exit(id);
      cluster.agents();
      outlast(cluster);
    }
    expect(cluster.app("etl").state).toBe("succeeded");
  });

  test("lets the next index start on another node, or beside it once it is measured to be idle", () => {
    const cluster = outlasted();
    expect(cluster.explain("etl").asks).toMatchObject([{ reason: "no-room", ruledOut: { held: 1 } }]);
    cluster.addNode("b", "1cpu");
    cluster.measure("a", 0);
    cluster.agents();
    expect(cluster.where("etl")).toEqual(["a", "b", "a"]);
  });

  test("is still known for that after a reload", () => {
    const cluster = outlasted();
    cluster.restart();
    expect(cluster.live("etl")).toEqual(["c-1"]);
  });

  test.each([
    ["3cpu", ["a", "b"]],
    ["2cpu", ["a", "b", "b"]],
    ["2cpu", []],
  ])("lets in a gang of %s each only if all fit beside it: %j", (each, nodes) => {
    const cluster = outlasted({ nodes: { a: "4cpu" } }, [main]);
    cluster.addNode("b", "4cpu");
    const count = nodes.length || 4;
    cluster.allocate("etl", { asks: [{ ...main, name: "ring", gang: true, count, resources: size(each) }] });
    expect(cluster.where("etl").slice(1).sort()).toEqual(nodes);
    expect(cluster.events("etl")).not.toContain("container.preempting c-1");
  });

  test.each(["10h", "10m"])("is not work that only ever borrowed, under a lease of %s", (duration) => {
    const borrower = { ...main, execution: "opportunistic", lease: leaseFor(duration, "demote") };
    const cluster = outlasted({}, [borrower]);
    cluster.allocate("etl", { asks: [{ ...main, name: "urgent" }] });
    expect(cluster.events("etl")).toContain("container.preempting c-1");
  });

  test.each([
    ["by itself", main, {}],
    ["with a resize", main, { resources: { cpuMillis: 500 } }],
    ["if it was opportunistic all along", { ...main, execution: "opportunistic" }, {}],
  ])("is too late to be renewed %s, and runs on", (_, ask, change) => {
    const cluster = outlasted({}, [ask]);
    cluster.events("etl");
    cluster.allocate("etl", { update: [{ container: "c-1", ...change, lease: { durationMs: MINUTE } }] });
    outlast(cluster);
    expect(cluster.events("etl")).toEqual(["update.denied c-1 too-late"]);
  });

  test.each([
    ["has no lease", {}, undefined],
    ["gets its ask's lease under a maxLease", { maxLease: "1h" }, 10 * MINUTE],
  ])("once promoted %s, and is demoted at the end of its next", (_, limits, leaseMs) => {
    const cluster = outlasted({ tenants: { default: limits } }, [main]);
    cluster.allocate("etl", { update: [{ container: "c-1", execution: "guaranteed" }] });
    cluster.agents();
    expect(cluster.container("c-1")).toMatchObject({
      execution: "guaranteed",
      leaseEndsAt: leaseMs && cluster.now + leaseMs,
    });
    cluster.renew("c-1", "5m");
    cluster.agents();
    outlast(cluster);
    expect(cluster.container("c-1")).toMatchObject({ state: "running", execution: "opportunistic" });
  });

  test.each([
    ["is demoted again after a promotion with a lease", { execution: "guaranteed" }, undefined, ["c-1"]],
    ["is stopped by a renewal that says so", {}, "stop", []],
  ])("%s", (_, change, onExpiry, left) => {
    const cluster = outlasted({}, [main]);
    const lease = { durationMs: 10 * MINUTE, onExpiry };
    cluster.allocate("etl", { update: [{ container: "c-1", ...change, lease }] });
    cluster.agents();
    expect(cluster.container("c-1").leaseEndsAt).toBe(cluster.now + 10 * MINUTE);
    outlast(cluster);
    expect(cluster.holding("a")).toEqual(left);
  });

  test("still gives way to other applications", () => {
    const cluster = outlasted();
    cluster.run("urgent", 1, "1cpu");
    cluster.wait("2s");
    cluster.agents();
    expect(cluster.holding("a")).toEqual(cluster.live("urgent"));
  });

  test("gives way to its own job once its ask has another lease", () => {
    const cluster = outlasted({}, [main, { ...main, name: "side" }]);
    cluster.allocate("etl", { asks: [{ name: "main", lease: leaseFor("1h") }] });
    expect(cluster.events("etl")).toContain("container.preempting c-1");
  });
});

describe("a renewal", () => {
  test("counts from now, and only once the agent has it", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    const { leaseEndsAt } = cluster.container(id);
    cluster.wait("5m");
    cluster.renew(id, "10m");
    expect(cluster.container(id)).toMatchObject({
      leaseEndsAt,
      pendingRenewal: { lease: { durationMs: 10 * MINUTE } },
    });
    cluster.agents();
    expect(cluster.container(id).leaseEndsAt).toBe(leaseEndsAt + 5 * MINUTE);
    cluster.wait("8m");
    expect(cluster.events("etl")).toEqual([`container.updated ${id}`]);
  });

  test("that reaches the agent after the end is denied", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    cluster.renew(id, "1h");
    const [{ lease }] = cluster.wanted("a").terms;
    cluster.report("a", { containers: [{ id, renewal: { id: lease.renewal, late: true } }] });
    expect(cluster.events("etl")).toEqual([`update.denied ${id} too-late`]);
  });

  test("is denied past the queue's maxLease or the node's end", () => {
    const cluster = given({ tenants: { default: { maxLease: "2h" } } });
    cluster.addNode("spot", { capacity: "1cpu", endsAt: cluster.now + 60 * MINUTE });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    cluster.renew(id, "3h");
    cluster.renew(id, "61m");
    expect(cluster.events("etl")).toEqual([`update.denied ${id} exceeds-max-lease`, `update.denied ${id} node-ending`]);
  });

  test("is the one change that a managed master's own container takes", () => {
    const cluster = given({ nodes: { a: "4cpu" }, tenants: { default: { maxLease: "5m" } } });
    cluster.submit("app", { master: { resources: size("1cpu"), launch: LAUNCH } });
    cluster.agents();
    cluster.events("app");
    const [id] = cluster.live("app");
    cluster.wait("3m");
    cluster.update(id, "2cpu");
    cluster.renew(id, "5m");
    cluster.agents();
    cluster.wait("3m");
    expect(cluster.events("app")).toEqual([`request.rejected unknown-container ${id}`, `container.updated ${id}`]);
  });

  test("leaves a growth that waits in line", () => {
    const cluster = given({ nodes: { a: "2cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu", leased("10m"));
    const [other] = cluster.run("other", 1, "1cpu");
    cluster.update(id, "2cpu");
    cluster.renew(id, "1h");
    cluster.agents();
    cluster.exit(other);
    cluster.agents();
    expect(cluster.container(id)).toMatchObject({
      resources: { cpuMillis: 2000 },
      leaseEndsAt: cluster.now + 60 * MINUTE,
    });
  });
});

describe("where leases go", () => {
  test("forever never lands on a transient or ending node, unless it says so", () => {
    const cluster = given({ nodes: { spot: { capacity: "4cpu", transient: true } } });
    cluster.addNode("ending", { capacity: "4cpu", endsAt: cluster.now + 600 * MINUTE });
    expect(cluster.run("web", 1, "1cpu", FOREVER)).toEqual([]);
    expect(cluster.explain("web").asks[0].ruledOut).toEqual({ lease: 2 });
    const willing = { ask: { lease: "forever", placement: { transient: true } } };
    expect(cluster.run("cache", 8, "1cpu", willing)).toHaveLength(8);
  });

  test("no lease outlasts its node", () => {
    const cluster = given();
    cluster.addNode("ending", { capacity: "4cpu", endsAt: cluster.now + 60 * MINUTE });
    expect(cluster.run("long", 1, "1cpu", leased("61m"))).toEqual([]);
    expect(cluster.run("short", 1, "1cpu", leased("60m"))).toHaveLength(1);
  });

  test("a long one prefers a stable node to a better fit, and a short one does not", () => {
    const cluster = given({ nodes: { spot: { capacity: "2cpu", transient: true }, stable: "16cpu" } });
    cluster.run("long", 1, "1cpu", leased("2h"));
    cluster.run("short", 1, "1cpu", leased("5m"));
    expect([cluster.where("long"), cluster.where("short")]).toEqual([["stable"], ["spot"]]);
  });

  test("a node takes only so many services", () => {
    const cluster = given({ nodes: { a: "8cpu" }, policy: { foreverPerNode: 2 } });
    const [first] = cluster.run("web", 3, "1cpu", FOREVER);
    expect(cluster.explain("web").asks[0]).toMatchObject({ waiting: 1, ruledOut: { services: 1 } });
    cluster.exit(first);
    expect(cluster.live("web")).toHaveLength(2);
  });

  test("renewals that the agent has yet to confirm count towards that", () => {
    const cluster = given({ nodes: { a: "8cpu" }, policy: { foreverPerNode: 1 } });
    const ids = cluster.run("web", 2, "1cpu", leased("1h"));
    for (const id of ids) cluster.renew(id, "forever");
    expect(cluster.events("web")).toEqual([`update.denied ${ids[1]} too-many-services`]);
  });

  test("a node with an end drains itself in time", () => {
    const cluster = given();
    cluster.addNode("ending", { capacity: "1cpu", endsAt: cluster.now + 10 * MINUTE });
    const [id] = cluster.run("etl", 1, "1cpu");
    cluster.addNode("stable", "1cpu");
    cluster.wait("599s");
    cluster.agents();
    expect(cluster.events("etl")).toContain(`container.finished ${id} drained`);
    expect(cluster.where("etl")).toEqual(["stable"]);

    cluster.wait("1h");
    cluster.report("ending", { machine: { capacity: size("1cpu"), endsAt: cluster.now + 10 * MINUTE } });
    cluster.run("next", 1, "1cpu");
    expect(cluster.where("next")).toEqual(["ending"]);
  });
});

describe("an ask's timeout", () => {
  test("ends it with the reason that it waited", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    cluster.run("etl", 1, "8cpu", { ask: { timeoutMs: MINUTE } });
    cluster.wait("59s");
    cluster.restart();
    expect(cluster.events("etl")).toEqual([]);
    cluster.wait("1s");
    expect(cluster.events("etl")).toEqual(["ask.expired no-match", "app.finished failed"]);
  });

  test("comes from the policy if the ask has none, and starts again with each grant", () => {
    const cluster = given({ nodes: { a: "1cpu" }, policy: { askTimeout: "1m" } });
    const [first] = cluster.run("etl", 3, "1cpu");
    cluster.wait("50s");
    cluster.exit(first);
    cluster.wait("50s");
    expect(cluster.app("etl").asks[0]).toMatchObject({ live: 1, waiting: 1 });
    cluster.wait("10s");
    expect(cluster.app("etl").asks[0]).toMatchObject({ live: 1, waiting: 0, expired: 1 });
  });

  test("fails an index that waited in vain to run again, whatever the count becomes", () => {
    const cluster = given({ nodes: { a: "1cpu", b: "1cpu" } });
    cluster.run("etl", 2, "1cpu", { ask: { timeoutMs: MINUTE } });
    cluster.removeNode("a");
    cluster.wait("1m");
    cluster.allocate("etl", { asks: [{ name: "main", count: 3 }] });
    for (let left = 2; left > 0; left--) cluster.exit(cluster.live("etl")[0]);
    expect(cluster.app("etl")).toMatchObject({ state: "failed", asks: [{ succeeded: 2, failed: 1 }] });
  });

  test("of 0 is now or never", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const now = { name: "main", count: 2, resources: size("1cpu"), launch: LAUNCH, timeoutMs: 0 };
    cluster.submit("etl", { asks: [now] });
    cluster.wait("0s");
    expect(cluster.app("etl").asks[0]).toMatchObject({ live: 1, waiting: 0, expired: 1 });
  });
});
