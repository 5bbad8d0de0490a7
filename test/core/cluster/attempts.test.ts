import { expect, test } from "vitest";
import { allocateAsMaster } from "../../../src/core/cluster/apps/allocate.ts";
import { conclude } from "../../../src/core/cluster/apps/apps.ts";
import { checkAttempt, register } from "../../../src/core/cluster/apps/attempts.ts";
import { onUndeliverable } from "../../../src/core/cluster/nodes/reports.ts";
import { given, LAUNCH, size } from "./given.ts";

const workers = { name: "workers", count: 1, resources: size("1cpu"), launch: LAUNCH };

function managed(fields) {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.submit("etl", { master: { resources: size("1cpu"), launch: LAUNCH, ...fields }, asks: [workers] });
  cluster.agents();
  return cluster;
}

function outside() {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.submit("etl");
  enter(cluster);
  call(cluster, { seq: 1, asks: [workers] });
  cluster.agents();
  return cluster;
}

const enter = (cluster, claim, key) =>
  cluster.step((state) => register(state, cluster.liveApp("etl"), claim, key))?.refused;
const call = (cluster, request) => cluster.step((state) => allocateAsMaster(state, cluster.liveApp("etl"), request));
const isCurrent = (cluster, attempt) => checkAttempt(cluster.liveApp("etl"), { attempt }) === undefined;
const master = (cluster) => cluster.app("etl").masterContainer;

test("registering fences the attempt before, and the same key does not register twice", () => {
  const cluster = outside();
  enter(cluster, undefined, "k");
  enter(cluster, undefined, "k");
  expect([1, 2, 3].map((attempt) => isCurrent(cluster, attempt))).toEqual([false, true, false]);
  expect(enter(cluster, { attempt: 1 })).toBe("fenced");
  expect(cluster.live("etl")).toEqual(["c-1"]);
});

test("a silent outside master is fenced, and its application fails if no other comes", () => {
  const cluster = outside();
  cluster.wait("9m");
  call(cluster, {});
  cluster.wait("9m");
  expect(isCurrent(cluster, 1)).toBe(true);
  cluster.wait("1m");
  expect(isCurrent(cluster, 1)).toBe(false);
  expect(cluster.container("c-1").state).toBe("running");
  cluster.wait("10m");
  expect(cluster.app("etl")).toMatchObject({ state: "failed", message: "no master registered within 10m" });
});

test("an open poll is a heartbeat", () => {
  const cluster = outside();
  cluster.liveApp("etl").polls = 1;
  cluster.wait("1h");
  expect(isCurrent(cluster, 1)).toBe(true);
});

test("reloading neither shortens a master's time nor starts it afresh", () => {
  const cluster = outside();
  cluster.wait("2m");
  call(cluster, {});
  for (let minute = 0; minute < 9; minute++) cluster.restart("1m");
  expect(isCurrent(cluster, 1)).toBe(true);
  cluster.wait("2m");
  expect(isCurrent(cluster, 1)).toBe(false);
});

test("a master gets time to reconnect after an outage of the control plane", () => {
  const cluster = outside();
  cluster.restart("3h");
  cluster.wait("59s");
  expect(isCurrent(cluster, 1)).toBe(true);
  cluster.wait("1s");
  expect(isCurrent(cluster, 1)).toBe(false);
});

test("a managed master is not given up for silence while the coordinator cannot reach its node", () => {
  const cluster = managed();
  const { id } = cluster.node("a").record;
  cluster.wait("9m");
  expect([...cluster.state.undelivered]).toEqual([id]);
  cluster.step((state) => onUndeliverable(state, id));
  cluster.wait("9m");
  expect(isCurrent(cluster, 1)).toBe(true);
  cluster.wait("1m");
  expect(isCurrent(cluster, 1)).toBe(false);
});

test("a managed master outlives an outage of the API alone, and has time to call once that is over", () => {
  for (const outage of ["9m59s", "10m", "25m"]) {
    const cluster = managed();
    cluster.isApiDown = true;
    cluster.wait(outage);
    cluster.isApiDown = false;
    cluster.step();
    cluster.wait("2m");
    expect(isCurrent(cluster, 1), outage).toBe(true);
    cluster.wait("8m");
    expect(isCurrent(cluster, 1), outage).toBe(false);
  }
});

test("reloads between calls do not pass for outages of the API", () => {
  const cluster = managed();
  for (let call = 0; call < 19; call++) cluster.restart("30s");
  expect(isCurrent(cluster, 1)).toBe(true);
  for (let call = 0; call < 7; call++) cluster.restart("30s");
  expect(isCurrent(cluster, 1)).toBe(false);
});

test("calls are stored four times in a masterTimeout at most, and only for the sake of a managed master", () => {
  const commitsIn9m = (cluster) => {
    const { generation } = cluster.state.serials;
    for (let call = 0; call < 54; call++) cluster.wait("10s");
    return cluster.state.serials.generation - generation;
  };
  expect(commitsIn9m(managed())).toBe(3);
  expect(commitsIn9m(outside())).toBe(0);
});

test("a silent managed master in a cluster that nobody calls is given up after outageGrace, across reloads", () => {
  const cluster = managed();
  cluster.isApiDown = true;
  for (let minute = 0; minute < 59; minute++) cluster.restart("1m");
  expect(isCurrent(cluster, 1)).toBe(true);
  cluster.wait("4m");
  expect(isCurrent(cluster, 1)).toBe(false);
});

test("a managed master that exits with 0 has finished its application", () => {
  const cluster = managed();
  cluster.exit(master(cluster));
  cluster.agents();
  expect(cluster.events("etl").slice(-2)).toEqual(["container.finished c-2 cancelled", "app.finished succeeded"]);
});

test("a managed master that fails is launched again over the same containers, until attempts run out", () => {
  const cluster = managed({ maxAttempts: 2 });
  cluster.exit("c-1", 1);
  expect(isCurrent(cluster, 1)).toBe(false);
  cluster.wait("1s");
  expect(cluster.live("etl")).toEqual(["c-2", "c-3"]);
  expect(enter(cluster, { attempt: 1, launch: 1 })).toBe("fenced");
  expect(enter(cluster, { attempt: 2, launch: 3 })).toBeUndefined();
  expect(cluster.app("etl").attempt).toBe(2);
  cluster.exit("c-3", 1);
  expect(cluster.app("etl")).toMatchObject({
    state: "failed",
    message: "its master failed 2 times: exited with code 1",
  });
});

test("old failures age out, and a lost node spends no attempt", () => {
  const cluster = managed({ maxAttempts: 2 });
  cluster.configure({ policy: { masterTimeout: "1d" } });
  cluster.exit(master(cluster), 1);
  cluster.wait("61m");
  cluster.exit(master(cluster), 1);
  cluster.wait("1s");
  cluster.removeNode("a");
  cluster.addNode("b", "4cpu");
  expect(cluster.app("etl")).toMatchObject({ state: "running", attempt: 4 });
});

test("a silent managed master is stopped, and replaced only once it is gone", () => {
  const cluster = managed();
  cluster.wait("11m");
  expect(cluster.container("c-1").state).toBe("stopping");
  expect(cluster.app("etl").attempt).toBe(1);
  cluster.agents();
  cluster.wait("1s");
  expect(cluster.app("etl")).toMatchObject({ attempt: 2, masterContainer: "c-3" });
});

test("a master that calls finish has ten seconds to exit by itself", () => {
  const cluster = managed();
  cluster.step((state) => conclude(state, cluster.liveApp("etl"), "succeeded", undefined, true));
  cluster.restart("9s");
  expect(cluster.live("etl").map((id) => cluster.container(id).state)).toEqual(["running", "stopping"]);
  cluster.wait("1s");
  cluster.agents();
  expect(cluster.app("etl")).toMatchObject({ state: "succeeded", finishedAt: cluster.now });
});

test("nobody else registers for a managed master, and nobody for a job", () => {
  expect(enter(managed())).toBe("wrong-kind");
  const cluster = given();
  cluster.run("etl", 1, "1cpu");
  expect(enter(cluster)).toBe("wrong-kind");
});

test("a managed master that fails keeps its room while it backs off", () => {
  const cluster = managed();
  cluster.allocate("etl", { asks: [{ name: "workers", count: 100 }] });
  cluster.run("rival", 100, "1cpu");
  cluster.exit("c-1", 1);
  cluster.restart();
  cluster.wait("500ms");
  expect(cluster.app("etl").attempt).toBe(2);
});

test("while a managed master waits for room, its workers take none", () => {
  const cluster = given({ nodes: { a: "2cpu", b: "2cpu" } });
  cluster.submit("etl", { master: { resources: size("2cpu"), launch: LAUNCH }, asks: [{ ...workers, count: 100 }] });
  cluster.removeNode("a");
  for (const id of cluster.holding("b")) cluster.exit(id);
  expect(cluster.holding("b")).toEqual([master(cluster)]);
});

test("a late copy of an old registration does not fence the master that replaced it", () => {
  const cluster = outside();
  expect(["first", "second", "first"].map((key) => enter(cluster, undefined, key))).toEqual([
    undefined,
    undefined,
    "fenced",
  ]);
  expect(isCurrent(cluster, 3)).toBe(true);
});
