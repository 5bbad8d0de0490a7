import { describe, expect, test } from "vitest";
import { nodeView } from "../../../src/core/cluster/views.ts";
import { given, LAUNCH, leaseFor, size } from "./given.ts";

const actionsOf = (plan) => plan.actions.map(({ container, action }) => `${action} ${container}`);

function withMaster(cluster, name, resources) {
  cluster.submit(name, { master: { resources: size(resources), launch: LAUNCH } });
  cluster.agents();
  return cluster.live(name)[0];
}

function addTask(cluster, name, ask, resources) {
  cluster.allocate(name, { asks: [{ name: ask, count: 1, resources: size(resources), launch: LAUNCH }] });
  cluster.agents();
  cluster.events(name);
  return cluster.live(name).at(-1);
}

describe("a 4 GiB node with a master and a task of 2 GiB each, shrunk to 2 GiB", () => {
  function shrunk(deadline) {
    const cluster = given({ nodes: { a: "4Gi" } });
    withMaster(cluster, "app", "2Gi");
    const task = addTask(cluster, "app", "task", "2Gi");
    cluster.shrink("a", "2Gi", deadline);
    return { cluster, task };
  }

  test("without a deadline warns and stops nothing, and takes no new work", () => {
    const { cluster } = shrunk();
    cluster.wait("5m");
    expect(cluster.events("app")).toEqual([]);
    expect(cluster.run("new", 1, "1Gi")).toEqual([]);
  });

  test("with a deadline of 0 stops the task at once", () => {
    const { cluster, task } = shrunk("0s");
    cluster.agents();
    expect(cluster.events("app")).toContain(`container.finished ${task} node-shrunk`);
  });

  test("with a deadline of 2 s warns at once, and has stopped the task by then", () => {
    const { cluster, task } = shrunk("2s");
    expect(cluster.events("app")).toEqual([`container.preempting ${task}`]);
    expect(cluster.container(task).state).toBe("running");
    cluster.wait("1.9s");
    cluster.agents();
    expect(cluster.events("app")).toEqual([`container.finished ${task} node-shrunk`]);
    expect(nodeView(cluster.node("a")).deadlineAt).toBeUndefined();
  });

  test("spares the task if it grows back first", () => {
    const { cluster, task } = shrunk("1s");
    cluster.shrink("a", "4Gi");
    cluster.wait("1m");
    expect(cluster.events("app")).toEqual([`container.preempting ${task}`, `container.spared ${task}`]);
  });
});

test("masters go last, and no more is stopped than is needed", () => {
  const cluster = given({ nodes: { a: "8Gi" } });
  const later = (id) => {
    cluster.wait("10s");
    return id;
  };
  const am1 = later(withMaster(cluster, "one", "2Gi"));
  const c1 = later(addTask(cluster, "one", "c1", "1Gi"));
  const c2 = later(addTask(cluster, "one", "c2", "1Gi"));
  const am2 = later(withMaster(cluster, "two", "2Gi"));
  const c3 = later(addTask(cluster, "two", "c3", "2Gi"));
  const stoppedAt = (capacity) => {
    const plan = cluster.shrink("a", capacity, "0s");
    cluster.agents();
    return plan.actions.map(({ container }) => container).sort();
  };
  expect(["5Gi", "4Gi", "2Gi"].map(stoppedAt)).toEqual([[c2, c3], [c1], [am2]]);
  expect(cluster.holding("a")).toEqual([am1]);
});

test("the ladder is unstarted work, waiting, demoting, pausing and then stopping", () => {
  const cluster = given({ nodes: { a: "5cpu" } });
  const [stopped] = cluster.run("stop", 1, "1cpu");
  const [paused] = cluster.run("pause", 1, "1cpu", { ask: { onPreempt: "pause" } });
  const [ending] = cluster.run("ending", 1, "1cpu", { ask: { lease: leaseFor("630s") } });
  const [kept] = cluster.run("dear", 1, "1cpu", { priority: 100 });
  cluster.wait("10m");
  cluster.submit("unstarted", { asks: [{ name: "main", count: 1, resources: size("1cpu"), launch: LAUNCH }] });
  const [unstarted] = cluster.live("unstarted");
  const plans = ["3cpu", "2cpu", "1cpu"].map((capacity) => actionsOf(cluster.shrink("a", capacity, "1m", true)).sort());
  const free = [`stop ${unstarted}`, `wait ${ending}`];
  expect(plans).toEqual([free, [`pause ${paused}`, ...free], [`pause ${paused}`, `stop ${stopped}`, ...free]]);
  expect(cluster.container(kept).deadlineAt).toBeUndefined();
});

test("a dry run shows the cost and changes nothing", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("old", 1, "2cpu");
  cluster.wait("1h");
  const [young] = cluster.run("young", 1, "2cpu");
  cluster.wait("90s");
  const plan = cluster.shrink("a", "2cpu", "10s", true);
  expect(plan).toMatchObject({ dryRun: true, lostCpuSeconds: 200, actions: [{ container: young, action: "stop" }] });
  expect(cluster.node("a").record.capacity.cpuMillis).toBe(4000);
  expect(cluster.events("young")).toEqual([]);
});

test("work that a CPU shrink paused resumes when the node grows back", () => {
  const cluster = given({ nodes: { a: "2cpu 2Gi" } });
  cluster.run("etl", 2, "1cpu 1Gi", { ask: { onPreempt: "pause" } });
  cluster.shrink("a", "1cpu 2Gi", "0s");
  cluster.agents();
  const states = () => cluster.live("etl").map((id) => cluster.container(id).state);
  expect(states().sort()).toEqual(["paused", "running"]);
  cluster.shrink("a", "2cpu 2Gi");
  cluster.agents();
  expect(states()).toEqual(["running", "running"]);
});

test("a victim is spared when other work ends first", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  const [old] = cluster.run("old", 1, "1cpu");
  cluster.wait("1h");
  const [young] = cluster.run("young", 1, "1cpu");
  cluster.shrink("a", "1cpu", "1m");
  cluster.exit(old);
  expect(cluster.events("young")).toEqual([`container.preempting ${young}`, `container.spared ${young}`]);
});

test("a victim of reclaim that leaves after the deadline does not count towards it", () => {
  const cluster = given({ nodes: { a: "4cpu" }, tenants: { red: {}, blue: { min: { cpu: 2 } } } });
  cluster.run("red", 3, "1cpu", { tenant: "red" });
  cluster.run("blue", 2, "1cpu", { tenant: "blue" });
  cluster.shrink("a", "2cpu", "1s");
  cluster.wait("1s");
  cluster.agents();
  expect(cluster.holding("a")).toHaveLength(2);
});

test("a new capacity survives a restart and the agent's own report", () => {
  const cluster = given({ nodes: { a: "8cpu" } });
  cluster.shrink("a", "2cpu");
  cluster.restart();
  cluster.report("a", { machine: { capacity: size("8cpu") } });
  expect(cluster.run("etl", 8, "1cpu")).toHaveLength(2);
});

describe("a drain", () => {
  test("has its own outcome, and the work waits for room with its retries unspent", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu");
    cluster.shrink("a", "drain", "30s");
    cluster.restart("5s");
    cluster.wait("25s");
    cluster.agents();
    expect(cluster.events("etl")).toContain(`container.finished ${id} drained`);
    expect(nodeView(cluster.node("a")).state).toBe("drained");
    expect(cluster.app("etl").asks[0]).toMatchObject({ waiting: 1, succeeded: 0, failed: 0 });
    cluster.shrink("a", "undrain");
    cluster.exit(cluster.live("etl")[0]);
    expect(cluster.app("etl").state).toBe("succeeded");
  });

  test("without a deadline waits for work to end", () => {
    const cluster = given({ nodes: { a: "2cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu");
    cluster.shrink("a", "drain");
    expect(cluster.run("new", 1, "1cpu")).toEqual([]);
    cluster.wait("1d");
    expect(nodeView(cluster.node("a")).state).toBe("draining");
    cluster.exit(id);
    expect(nodeView(cluster.node("a")).state).toBe("drained");
  });

  test("that is called off spares its victims", () => {
    const cluster = given({ nodes: { a: "1cpu" } });
    const [id] = cluster.run("etl", 1, "1cpu");
    cluster.shrink("a", "drain", "1m");
    cluster.shrink("a", "undrain");
    cluster.wait("2m");
    expect(cluster.container(id)).toMatchObject({ state: "running", deadlineAt: undefined });
  });
});

test.each([
  [["drain"], ["2cpu", "1m"]],
  [["2cpu", "1m"], ["drain"]],
  [["2cpu", "1m"], ["undrain"]],
  [
    ["2cpu", "1m"],
    ["drain", "1h"],
  ],
  [
    ["drain", "1h"],
    ["2cpu", "1m"],
  ],
])("a resize and a drain keep their own deadlines: %j, then %j", (...changes) => {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("etl", 4, "1cpu");
  for (const change of changes) cluster.shrink("a", ...change);
  cluster.wait("1m");
  cluster.agents();
  expect(cluster.holding("a")).toHaveLength(2);
});
