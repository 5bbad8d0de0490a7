import { describe, expect, test } from "vitest";
import { register } from "../../../src/core/cluster/apps/attempts.ts";
import { given, LAUNCH, size } from "./given.ts";

const OPPORTUNISTIC = { ask: { execution: "opportunistic" } };
const shapeOf = ({ execution, resources }) => ({ execution, resources });
const shape = (execution, resources) => ({ execution, resources: size(resources) });

describe.each([
  ["grow", "guaranteed", "guaranteed", "4cpu 4Gi"],
  ["shrink", "guaranteed", "guaranteed", "1cpu 1Gi"],
  ["mixed", "guaranteed", "guaranteed", "1cpu 4Gi"],
  ["grow what is borrowed", "opportunistic", "opportunistic", "4cpu 4Gi"],
  ["promote", "opportunistic", "guaranteed", "2cpu 2Gi"],
  ["demote", "guaranteed", "opportunistic", "2cpu 2Gi"],
  ["promote and resize", "opportunistic", "guaranteed", "4cpu 1Gi"],
  ["demote and resize", "guaranteed", "opportunistic", "4cpu 1Gi"],
])("%s", (_change, from, to, resources) => {
  const target = shape(to, resources);
  function asked(nodes, fields) {
    const cluster = given({ nodes });
    cluster.submit("etl", { asks: [{ name: "main", ...shape(from, "2cpu 2Gi"), ...fields }] });
    cluster.agents();
    cluster.events("etl");
    return cluster;
  }
  function expectInForce(cluster, version) {
    expect(cluster.container("c-1")).toMatchObject({ ...target, version, pendingUpdate: undefined });
    const { guaranteed, opportunistic } = cluster.node("a");
    expect({ guaranteed, opportunistic }).toEqual({
      guaranteed: size("0cpu"),
      opportunistic: size("0cpu"),
      [to]: target.resources,
    });
  }

  test("of an outstanding ask is what is granted", () => {
    const cluster = asked({});
    cluster.allocate("etl", { asks: [{ name: "main", ...target }] });
    cluster.addNode("a", "4cpu 4Gi");
    expectInForce(cluster, 0);
  });

  test("of an allocated container is in force at once, and is what it starts with", () => {
    const cluster = asked({ a: "4cpu 4Gi" });
    cluster.update("c-1", `${to} ${resources}`);
    expect(cluster.events("etl")).toEqual(["container.updated c-1"]);
    expectInForce(cluster, 1);
    cluster.allocate("etl", { start: [{ container: "c-1", launch: LAUNCH }] });
    expect(cluster.wanted("a").launches).toMatchObject([target]);
  });

  test("of a running container is in force once the node has applied it", () => {
    const cluster = asked({ a: "4cpu 4Gi" }, { launch: LAUNCH });
    cluster.update("c-1", `${to} ${resources}`);
    expect(cluster.events("etl")).toEqual([]);
    expect(cluster.container("c-1")).toMatchObject({
      ...shape(from, "2cpu 2Gi"),
      pendingUpdate: { ...target, state: "sent" },
    });
    expect(cluster.wanted("a")).toMatchObject({ running: ["c-1"], terms: [{ id: "c-1", update: target }] });
    cluster.agents();
    expect(cluster.events("etl")).toEqual(["container.updated c-1"]);
    expectInForce(cluster, 1);
  });
});

/** On a full node, c-1 waits to grow into the room of c-2. */
function waitingToGrow(fields) {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("etl", 2, "2cpu");
  cluster.update("c-1", "3cpu", fields);
  expect(cluster.container("c-1").pendingUpdate.state).toBe("waiting");
  return cluster;
}

describe("a waiting update", () => {
  test("is served when its node has room, ahead of its application's new containers", () => {
    const cluster = waitingToGrow();
    cluster.addNode("elsewhere", "1cpu");
    cluster.allocate("etl", { asks: [{ name: "main", count: 3 }] });
    expect(cluster.explain("etl").asks.at(-1)).toMatchObject({
      container: "c-1",
      resources: size("1cpu"),
      ruledOut: { cpu: 1 },
    });
    cluster.exit("c-2");
    cluster.agents();
    expect(cluster.events("etl")).toEqual(["container.finished c-2 exited", "container.updated c-1"]);
  });

  test("can be cancelled", () => {
    const cluster = waitingToGrow();
    cluster.allocate("etl", { cancelUpdate: ["c-1", "c-1"] });
    cluster.exit("c-2");
    expect(cluster.events("etl").slice(0, 2)).toEqual([
      "update.cancelled c-1 cancelled",
      "request.rejected no-update c-1",
    ]);
    expect(cluster.free("a")).toEqual(size("2cpu"));
  });

  test("is replaced by a newer one", () => {
    const cluster = waitingToGrow();
    cluster.update("c-1", "1cpu");
    cluster.agents();
    expect(cluster.events("etl")).toEqual(["update.cancelled c-1 replaced", "container.updated c-1"]);
  });

  test("is not disturbed by a newer one that is denied at once", () => {
    const cluster = waitingToGrow();
    cluster.update("c-1", "100cpu");
    expect(cluster.events("etl")).toEqual(["update.denied c-1 never-fits"]);
    expect(cluster.container("c-1").pendingUpdate.resources).toEqual(size("3cpu"));
  });

  test("times out, also across a restart", () => {
    const cluster = waitingToGrow({ timeoutMs: 30_000 });
    cluster.restart("29s");
    expect(cluster.events("etl")).toEqual([]);
    cluster.wait("1s");
    expect(cluster.events("etl")).toEqual(["update.denied c-1 timeout"]);
  });

  test("is dropped by a release", () => {
    const cluster = waitingToGrow();
    cluster.release("c-1");
    cluster.agents();
    expect(cluster.events("etl")).toEqual(["update.cancelled c-1 container-ended", "container.finished c-1 released"]);
    expect(cluster.holding("a")).toEqual(["c-2"]);
  });

  test("is carried across a restart of the master and of the coordinator", () => {
    const cluster = given({ nodes: { a: "4cpu" } });
    cluster.submit("etl", {
      master: { resources: size("1cpu"), launch: LAUNCH },
      asks: [{ name: "main", count: 2, resources: size("1.5cpu"), launch: LAUNCH }],
    });
    cluster.update("c-2", "2cpu", { ref: "grow" });
    cluster.exit("c-1", 1);
    cluster.restart();
    cluster.wait("1s");
    cluster.step((state) => register(state, cluster.liveApp("etl"), { attempt: 2, launch: 4 }));
    expect(cluster.container("c-2").pendingUpdate).toMatchObject({ ref: "grow", state: "waiting" });
    cluster.exit("c-3");
    cluster.restart();
    cluster.agents();
    expect(cluster.container("c-2").resources).toEqual(size("2cpu"));
  });

  test("passes the max of every queue above it", () => {
    const cluster = given({
      tenants: { red: { max: { cpu: 3 }, queues: { etl: {}, web: {} } } },
      nodes: { a: "8cpu" },
    });
    for (const queue of ["etl", "web"]) cluster.run(queue, 1, "1cpu", { tenant: "red", queue });
    cluster.update("c-1", "3cpu");
    expect(cluster.explain("etl").asks).toMatchObject([{ reason: "queue-max" }]);
    cluster.exit("c-2");
    expect(cluster.container("c-1").pendingUpdate.state).toBe("sent");
  });

  test("within its queue's min takes room back from another queue, unless it would time out first", () => {
    const cluster = given({ tenants: { red: { min: { cpu: 3 } } }, nodes: { a: "4cpu" } });
    cluster.run("etl", 1, "1cpu", { tenant: "red" });
    cluster.run("hog", 9, "1cpu");
    cluster.update("c-1", "3cpu", { timeoutMs: 5000 });
    expect(cluster.events("hog")).toEqual([]);
    cluster.update("c-1", "3cpu");
    cluster.restart();
    cluster.wait("15s");
    cluster.agents();
    expect([cluster.container("c-1").resources, cluster.live("hog").length]).toEqual([size("3cpu"), 1]);
  });
});

describe("a sent update", () => {
  function sent() {
    const cluster = given({ nodes: { a: "4cpu 4Gi" } });
    cluster.run("etl", 1, "1cpu 1Gi");
    cluster.update("c-1", "3cpu");
    return cluster;
  }

  test("runs to its end, and a newer one waits behind it and is charged for only then", () => {
    const cluster = sent();
    cluster.allocate("etl", { cancelUpdate: ["c-1"] });
    cluster.update("c-1", "1cpu");
    expect(cluster.container("c-1")).toMatchObject({
      pendingUpdate: { state: "sent" },
      nextUpdate: { state: "waiting" },
    });
    cluster.submit("newcomer", { asks: [{ name: "main", resources: size("2cpu") }] });
    cluster.report("a", { containers: [{ id: "c-1", update: { id: 1 } }] });
    expect(cluster.live("newcomer")).toEqual([]);
    cluster.agents();
    expect(cluster.events("etl")).toEqual([
      "request.rejected already-sent c-1",
      "container.updated c-1",
      "container.updated c-1",
    ]);
    expect(cluster.live("newcomer")).toHaveLength(1);
  });

  test("is dropped by a release, but stays charged until the exit", () => {
    const cluster = sent();
    cluster.release("c-1");
    expect([cluster.events("etl"), cluster.free("a").cpuMillis]).toEqual([
      ["update.cancelled c-1 container-ended"],
      1000,
    ]);
    cluster.report("a", { containers: [{ id: "c-1", update: { id: 1 } }] });
    cluster.agents();
    expect(cluster.events("etl")).toEqual(["container.finished c-1 released", "app.finished failed"]);
  });

  test("that the node denies changes nothing, and its memory stays charged throughout", () => {
    const cluster = given({ nodes: { a: "4cpu 1Gi" } });
    cluster.run("etl", 1, "1cpu 1Gi");
    cluster.update("c-1", "2cpu 512Mi");
    expect(cluster.free("a")).toEqual(size("2cpu"));
    const containers = [
      { id: "c-1", update: { id: 1, denied: { code: "memory-in-use", message: "it uses 800 MiB" } } },
    ];
    cluster.report("a", { containers });
    cluster.report("a", { containers });
    expect([cluster.events("etl"), cluster.free("a")]).toEqual([["update.denied c-1 memory-in-use"], size("3cpu")]);
  });
});

test.each([
  ["more than the node has", "9cpu", {}, "update.denied c-1 never-fits"],
  ["a resource that the node lacks", "1licence", {}, "update.denied c-1 never-fits"],
  ["more than the queue's max", "7cpu", {}, "update.denied c-1 exceeds-max"],
  ["other GPUs", "2gpu", {}, "update.denied c-1 gpus-fixed"],
  ["room that is taken, now or never", "6cpu", { timeoutMs: 0 }, "update.denied c-1 timeout"],
  ["a stale version", "2cpu", { version: 3 }, "request.rejected stale-version c-1"],
])("an update for %s is answered with a code, and leaves the container as it was", (_what, target, fields, event) => {
  const cluster = given({ tenants: { default: { max: { cpu: 6 } } }, nodes: { a: "8cpu 4gpu" } });
  cluster.run("etl", 2, "1cpu 1gpu");
  const before = cluster.container("c-1");
  cluster.update("c-1", target, fields);
  expect([cluster.events("etl"), cluster.container("c-1")]).toEqual([[event], before]);
  expect(cluster.log.get(1).at(-1).container).toEqual(before);
});

test("an unknown, a finished, a foreign and a stopping container are rejected", () => {
  const cluster = given({ nodes: { a: "8cpu" } });
  cluster.run("etl", 3, "1cpu");
  const [foreign] = cluster.run("other", 1, "1cpu");
  cluster.exit("c-1");
  cluster.release("c-2");
  cluster.events("etl");
  cluster.allocate("etl", {
    update: ["c-99", "c-1", foreign, "c-2"].map((container) => ({ container, resources: size("2cpu") })),
  });
  expect(cluster.events("etl").map((event) => event.split(" ")[1])).toEqual([
    ...Array(3).fill("unknown-container"),
    "container-stopping",
  ]);
  expect(cluster.log.get(1).at(-2).container).toBeUndefined();
  expect(cluster.free("a")).toEqual(size("5cpu"));
});

test("an update that is sent twice with one ref happens once", () => {
  const cluster = given({ nodes: { a: "8cpu" } });
  cluster.run("etl", 1, "1cpu");
  for (const _ of ["first", "repeat"]) {
    cluster.update("c-1", "2cpu", { ref: "grow", version: 0 });
    cluster.agents();
  }
  expect(cluster.log.get(1).slice(2)).toMatchObject([
    { type: "container.updated", update: { ref: "grow" }, cause: "operator" },
  ]);
});

test("a launch uses the size that was granted, never one that was only asked for", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("web", 2, "2cpu", { ask: { restart: "always" } });
  cluster.update("c-1", "100cpu");
  cluster.update("c-1", "4cpu");
  cluster.exit("c-1", 137);
  cluster.wait("1s");
  expect(cluster.wanted("a").launches).toMatchObject([{ resources: size("2cpu") }]);
});

test("no room is lost when sizes change and everything then ends", () => {
  const cluster = given({ nodes: { a: "3.795cpu" } });
  cluster.run("etl", 1, "0.3cpu", OPPORTUNISTIC);
  for (const target of ["guaranteed 0.1cpu", "0.7cpu"]) {
    cluster.update("c-1", target);
    cluster.agents();
  }
  cluster.update("c-1", "opportunistic 0.9cpu");
  cluster.exit("c-1");
  expect([cluster.free("a"), cluster.node("a").opportunistic]).toEqual([size("3.795cpu"), size("0cpu")]);
});

test("a victim whose master shrinks it enough is spared", () => {
  const cluster = given({ tenants: { red: { min: { cpu: 1 } } }, nodes: { a: "4cpu" } });
  cluster.run("hog", 1, "4cpu");
  cluster.run("late", 1, "1cpu", { tenant: "red" });
  cluster.update("c-1", "3cpu");
  cluster.agents();
  expect(cluster.events("hog")).toEqual(["container.preempting c-1", "container.updated c-1", "container.spared c-1"]);
  expect(shapeOf(cluster.container("c-2"))).toEqual(shape("guaranteed", "1cpu"));
});

test("a late copy of an update does nothing, though another has come since", () => {
  const cluster = given({ nodes: { a: "8cpu" } });
  cluster.run("etl", 1, "1cpu");
  for (const [target, ref] of [
    ["2cpu", "first"],
    ["4cpu", "second"],
    ["2cpu", "first"],
  ]) {
    cluster.update("c-1", target, { ref });
    cluster.agents();
  }
  expect(cluster.container("c-1").resources).toEqual(size("4cpu"));
});

test.each([
  ["starts at its new size if that fits", 0, ["container.updated c-1"]],
  ["is otherwise denied its GPUs at once, with nobody evicted for them", 1, ["update.denied c-1 gpus-fixed"]],
])("a container that is changed and started in one call %s", (_result, taken, events) => {
  const cluster = given({ tenants: { red: { min: { gpus: 2 } } }, nodes: { a: "2gpu" } });
  cluster.submit("etl", { tenant: "red", asks: [{ name: "main", resources: size("1gpu") }] });
  cluster.run("hog", taken, "1gpu");
  cluster.events("etl");
  cluster.allocate("etl", {
    update: [{ container: "c-1", resources: { gpus: 2 } }],
    start: [{ container: "c-1", launch: LAUNCH }],
  });
  expect([cluster.events("etl"), cluster.events("hog")]).toEqual([events, []]);
});

test("demotions count against opportunisticMax from when they are sent", () => {
  const cluster = given({ tenants: { default: { opportunisticMax: { cpu: 2 } } }, nodes: { a: "8cpu" } });
  const update = cluster.run("etl", 4, "2cpu").map((container) => ({ container, execution: "opportunistic" }));
  cluster.allocate("etl", { update });
  cluster.agents();
  expect(cluster.queue("default").opportunistic).toEqual(size("2cpu"));
});

test("demotion is no way round the limit on a node's containers", () => {
  const cluster = Object.assign(given({ nodes: { a: "64cpu" } }), { isChecked: false });
  cluster.submit("etl");
  for (const name of ["first", "second", "third"]) {
    cluster.allocate("etl", { asks: [{ name, count: 1000, resources: size("0.001cpu") }] });
    cluster.allocate("etl", {
      update: cluster.live("etl").map((container) => ({ container, execution: "opportunistic" })),
    });
  }
  expect(cluster.holding("a")).toHaveLength(2000);
});

test("an index that is run again starts at its ask's size, whatever it had been resized to", () => {
  const cluster = given({ nodes: { a: "4cpu 8Gi" } });
  const [id] = cluster.run("etl", 1, "1cpu 4Gi", { ask: { retries: 1 } });
  cluster.update(id, "2cpu 1Gi");
  cluster.agents();
  expect(cluster.container(id).resources).toEqual(size("2cpu 1Gi"));
  cluster.exit(id, 1);
  expect(cluster.container(cluster.live("etl")[0])).toMatchObject({ index: 0, resources: size("1cpu 4Gi") });
});
