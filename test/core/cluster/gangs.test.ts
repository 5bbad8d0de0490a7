import { describe, expect, test } from "vitest";
import { given, LAUNCH, leaseFor } from "./given.ts";

const gang = (fields, app) => ({ ask: { gang: true, ...fields }, ...app });
const TENANTS = { owner: { min: { cpu: 6 } }, guest: {}, steady: { min: { cpu: 2 } } };

test("a gang is granted whole or not at all", () => {
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu" } });
  const [holder] = cluster.run("holder", 1, "1cpu");
  expect(cluster.run("mpi", 4, "1cpu", gang())).toEqual([]);
  cluster.exit(holder);
  expect(cluster.where("mpi").sort()).toEqual(["a", "a", "b", "b"]);
});

test("every member is told the addresses of all, in index order", () => {
  const cluster = given({
    nodes: { a: { capacity: "1cpu", address: "10.0.0.1" }, b: { capacity: "1cpu", address: "10.0.0.2" } },
  });
  cluster.submit("mpi", {
    asks: [{ name: "main", count: 2, gang: true, launch: LAUNCH, resources: { memoryMiB: 0 } }],
  });
  const addresses = cluster.live("mpi").map((id) => cluster.container(id).address);
  cluster.restart();
  expect(["a", "b"].map((node) => cluster.wanted(node).launches[0].peers)).toEqual([addresses, addresses]);
});

test("a gang keeps spread and same as a whole", () => {
  const node = (rack) => ({ capacity: "4cpu", labels: { rack } });
  const cluster = given({ nodes: { a: node("r1"), b: node("r2"), c: node("r2") } });
  const placement = { spread: {}, same: "rack" };
  expect(cluster.run("three", 3, "1cpu", gang({ placement }))).toEqual([]);
  cluster.run("two", 2, "1cpu", gang({ placement }));
  expect(cluster.where("two").sort()).toEqual(["b", "c"]);
});

test("when one member fails the rest are stopped, and all run again for one retry", () => {
  const cluster = given({ nodes: { a: "3cpu" } });
  const first = cluster.run("mpi", 3, "1cpu", gang({ retries: 1 }));
  cluster.exit(first[0], 0);
  cluster.exit(first[1], 1);
  cluster.agents();
  cluster.wait("1m");
  const second = cluster.live("mpi");
  expect(second.map((id) => cluster.container(id).index).sort()).toEqual([0, 1, 2]);
  cluster.exit(second[0], 1);
  cluster.agents();
  expect(cluster.app("mpi").state).toBe("failed");
});

test("a gang that loses a node runs again without spending a retry", () => {
  const cluster = given({ nodes: { a: "1cpu", b: "1cpu" } });
  cluster.run("mpi", 2, "1cpu", gang());
  cluster.removeNode("a");
  cluster.agents();
  expect(cluster.live("mpi")).toEqual([]);
  cluster.addNode("c", "1cpu");
  for (const id of cluster.live("mpi")) cluster.exit(id);
  expect(cluster.app("mpi")).toMatchObject({ state: "succeeded", asks: [{ succeeded: 2, failed: 0 }] });
});

test("a gang holds room across nodes", () => {
  const cluster = given({ nodes: { a: "1cpu", b: "1cpu", c: "1cpu" } });
  const holders = cluster.run("holders", 3, "1cpu", { ask: { lease: leaseFor("10m") } });
  cluster.run("mpi", 3, "1cpu", gang());
  cluster.run("stream", 100, "1cpu");
  for (const id of holders) cluster.exit(id);
  expect(cluster.live("mpi")).toHaveLength(3);
});

test("reclaim clears room for the whole gang", () => {
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu", c: "2cpu", d: "2cpu" }, tenants: TENANTS });
  cluster.run("borrower", 100, "1cpu", { tenant: "guest" });
  cluster.run("mpi", 3, "2cpu", gang({}, { tenant: "owner" }));
  cluster.wait("15s");
  cluster.agents();
  expect([cluster.live("mpi").length, cluster.live("borrower").length]).toEqual([3, 2]);
});

test("nothing is evicted for a gang that could not start afterwards", () => {
  const tenants = { ...TENANTS, steady: { min: { cpu: 4 } } };
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu", c: "2cpu", d: "2cpu", e: "1cpu", f: "1cpu" }, tenants });
  cluster.run("steady", 2, "2cpu", { tenant: "steady" });
  cluster.run("borrower", 6, "1cpu", { tenant: "guest" });
  cluster.run("mpi", 3, "2cpu", gang({}, { tenant: "owner" }));
  cluster.wait("1m");
  expect([cluster.events("borrower"), cluster.events("steady")]).toEqual([[], []]);
});

test("to evict one member is to warn all, and to spare one is to spare all", () => {
  const cluster = given({ nodes: { a: "1cpu", b: "1cpu" } });
  const members = cluster.run("mpi", 2, "1cpu", gang());
  cluster.shrink("a", "0cpu", "1m");
  expect(cluster.events("mpi").sort()).toEqual(members.map((id) => `container.preempting ${id}`));
  cluster.shrink("a", "1cpu");
  expect(cluster.events("mpi").sort()).toEqual(members.map((id) => `container.spared ${id}`));
});

test("a plan counts the whole gang, and draining more of its nodes warns nobody again", () => {
  const cluster = given({ nodes: { a: "1cpu", b: "1cpu", c: "1cpu" } });
  cluster.run("mpi", 3, "1cpu", gang());
  cluster.wait("40s");
  expect(cluster.shrink("a", "drain", "1m").lostCpuSeconds).toBe(300);
  cluster.events("mpi");
  cluster.wait("1s");
  cluster.shrink("b", "drain", "1m");
  expect(cluster.events("mpi")).toEqual(["node.changed b draining"]);
});

test("a gang that is past its own queue's min reclaims on its tenant's", () => {
  const tenants = { owner: { queues: { x: { min: { cpu: 2 } }, y: { min: { cpu: 2 } } } }, guest: {} };
  const cluster = given({ nodes: { a: "4cpu", b: "4cpu" }, tenants });
  cluster.run("borrower", 5, "1cpu", { tenant: "guest" });
  cluster.run("mpi", 7, "0.5cpu", gang({}, { tenant: "owner", queue: "x" }));
  cluster.wait("15s");
  cluster.agents();
  expect([cluster.live("mpi").length, cluster.live("borrower").length]).toEqual([7, 4]);
});

test("what is left of a borrowing gang is promoted once the member that had no room has ended", () => {
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu" } });
  cluster.run("idle", 3, "1cpu");
  cluster.measure("a", 0);
  const members = cluster.run("mpi", 2, "1cpu", gang({ execution: "any" }));
  const [crowded, roomy] = ["a", "b"].map((node) => members.find((id) => cluster.container(id).node === node));
  expect(cluster.container(roomy).execution).toBe("opportunistic");
  cluster.exit(crowded);
  cluster.agents();
  expect(cluster.container(roomy).execution).toBe("guaranteed");
});

describe("a gang that would rather be demoted", () => {
  function idleGang(guest = {}) {
    const cluster = given({ nodes: { a: "4cpu", b: "4cpu" }, tenants: { ...TENANTS, guest } });
    const members = cluster.run("mpi", 2, "4cpu", gang({ onPreempt: "demote" }, { tenant: "guest" }));
    for (const node of ["a", "b"]) cluster.measure(node, 0);
    return { cluster, members };
  }
  const claims = {
    reclaim: (cluster) => cluster.run("etl", 1, "1cpu", { tenant: "owner" }),
    "a shrink": (cluster) => cluster.shrink("a", "3cpu", "15s"),
  };
  const executions = (cluster) => cluster.live("mpi").map((id) => cluster.container(id).execution);

  test.each(Object.keys(claims))("is demoted whole by %s", (claim) => {
    const { cluster, members } = idleGang();
    claims[claim](cluster);
    expect(cluster.events("mpi").sort()).toEqual(members.map((id) => `container.preempting ${id}`));
    cluster.restart();
    cluster.wait("15s");
    cluster.agents();
    expect(cluster.live("mpi")).toEqual(members);
    expect(executions(cluster)).toEqual(["opportunistic", "opportunistic"]);
  });

  test.each(Object.keys(claims))("is stopped by %s if its queue may borrow for only some members", (claim) => {
    const { cluster, members } = idleGang({ opportunisticMax: { cpu: 4 } });
    claims[claim](cluster);
    cluster.wait("15s");
    expect(members.map((id) => cluster.container(id).state)).toEqual(["stopping", "stopping"]);
  });

  test("is stopped if one member's node has lost its measured room by the deadline", () => {
    const { cluster, members } = idleGang();
    claims["a shrink"](cluster);
    cluster.measure("b", 1, { system: "1cpu" });
    cluster.shrink("b", "3.9cpu");
    cluster.wait("15s");
    expect(members.map((id) => cluster.container(id).state)).toEqual(["stopping", "stopping"]);
  });

  test("is stopped, with its grace, if a drain has told a member to stop", () => {
    const { cluster, members } = idleGang();
    cluster.shrink("b", "drain", "60s");
    const { actions } = cluster.shrink("a", "3cpu", "58s");
    expect(actions.map(({ action }) => action)).toEqual(["stop", "stop"]);
    const [{ eviction }] = cluster.wanted("b").terms;
    expect(eviction.killAt - eviction.stopAt).toBeGreaterThan(9000);
    cluster.wait("48s");
    expect(members.map((id) => cluster.container(id).state)).toEqual(["stopping", "stopping"]);
  });

  test("is demoted after all once that drain is called off", () => {
    const { cluster } = idleGang();
    cluster.shrink("b", "drain", "30s");
    cluster.shrink("a", "3cpu", "58s");
    cluster.shrink("b", "undrain");
    cluster.wait("58s");
    cluster.agents();
    expect(executions(cluster)).toEqual(["opportunistic", "opportunistic"]);
  });

  describe.each(["a node for each member", "two nodes"])("on %s", (layout) => {
    function containersRead(claim, members) {
      const perNode = layout === "two nodes" ? members / 2 : 1;
      const names = Array.from({ length: members / perNode }, (_, i) => (i === 0 ? "a" : `n${i}`));
      const cluster = given({ tenants: TENANTS });
      cluster.isChecked = false;
      for (const name of names) cluster.addNode(name, `${4 * perNode}cpu`);
      cluster.run("mpi", members, "4cpu", gang({ onPreempt: "demote" }, { tenant: "guest" }));
      for (const name of names) cluster.measure(name, 0);
      const { containers } = cluster.state;
      let reads = 0;
      containers.get = (id) => {
        reads += 1;
        return Map.prototype.get.call(containers, id);
      };
      if (claim === "reclaim") claims.reclaim(cluster);
      else cluster.shrink("a", `${4 * perNode - 1}cpu`, "15s");
      cluster.wait("15s");
      cluster.agents();
      const total = reads;
      expect(executions(cluster)).toEqual(Array(members).fill("opportunistic"));
      return total;
    }

    test.each(Object.keys(claims))("costs %s work in proportion to its size", (claim) => {
      expect(containersRead(claim, 400)).toBeLessThan(5 * containersRead(claim, 100));
    });
  });

  test("is planned and spared whole", () => {
    const { cluster, members } = idleGang();
    const { actions } = claims["a shrink"](cluster);
    expect(actions.map(({ container, action }) => `${action} ${container}`)).toEqual(
      members.map((id) => `demote ${id}`),
    );
    cluster.events("mpi");
    cluster.shrink("a", "4cpu");
    expect(cluster.events("mpi").sort()).toEqual(members.map((id) => `container.spared ${id}`));
  });

  test("is promoted again once the room is back", () => {
    const { cluster } = idleGang();
    claims.reclaim(cluster);
    cluster.wait("15s");
    cluster.agents();
    cluster.exit(cluster.live("etl")[0]);
    cluster.agents();
    expect(executions(cluster)).toEqual(["guaranteed", "guaranteed"]);
  });
});
