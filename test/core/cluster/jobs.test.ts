import { expect, test } from "vitest";
import { given, LAUNCH } from "./given.ts";

const indexes = (cluster, name) => cluster.live(name).map((id) => cluster.container(id).index);

test("a job succeeds when every index has, and says so last", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("etl", 2, "1cpu");
  cluster.exit("c-1");
  cluster.exit("c-2");
  expect(cluster.events("etl")).toEqual([
    "container.finished c-1 exited",
    "container.allocated c-2",
    "container.started c-2",
    "container.finished c-2 exited",
    "app.finished succeeded",
  ]);
  expect(cluster.launches.size).toBe(0);
});

test("a job of no containers succeeds at once", () => {
  const cluster = given();
  cluster.run("empty", 0, "1cpu");
  expect(cluster.app("empty").state).toBe("succeeded");
});

test("one failed index does not stop the others, and fails the job at the end", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 3, "1cpu");
  cluster.exit("c-1", 7);
  expect(indexes(cluster, "etl")).toEqual([1, 2]);
  for (const id of cluster.live("etl")) cluster.exit(id);
  expect(cluster.app("etl")).toMatchObject({ state: "failed", message: "1 of 3 failed" });
});

test("with onFailure stop, the first index that is out of retries stops the rest", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 5, "1cpu", { onFailure: "stop", ask: { retries: 1 } });
  cluster.exit("c-1", 1);
  expect(cluster.app("etl").state).toBe("running");
  cluster.exit("c-3", 1);
  cluster.events("etl");
  cluster.agents();
  expect(cluster.events("etl")).toEqual(["container.finished c-2 cancelled", "app.finished failed"]);
});

test("an index is tried once more than its retries, across a restart", () => {
  const cluster = given({ nodes: { a: "4cpu" } });
  cluster.run("etl", 1, "1cpu", { ask: { retries: 2 } });
  for (const id of ["c-1", "c-2", "c-3"]) {
    expect(cluster.container(id).index).toBe(0);
    cluster.restart();
    cluster.exit(id, 1);
  }
  expect(cluster.app("etl")).toMatchObject({ state: "failed", asks: [{ failed: 1, succeeded: 0 }] });
});

test("a lost node spends no retry, unless the ask says not to requeue", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("again", 1, "1cpu");
  cluster.run("once", 1, "1cpu", { ask: { requeue: false, retries: 5 } });
  cluster.removeNode("a");
  expect(cluster.app("again").asks[0]).toMatchObject({ granted: 0, waiting: 1, failed: 0 });
  expect(cluster.app("once").state).toBe("failed");
  cluster.addNode("b", "2cpu");
  expect(indexes(cluster, "again")).toEqual([0]);
});

test("maxRunning bounds how many run at once", () => {
  const cluster = given({ nodes: { a: "8cpu" } });
  cluster.run("etl", 5, "1cpu", { ask: { maxRunning: 2 } });
  cluster.exit("c-2");
  expect(indexes(cluster, "etl")).toEqual([0, 2]);
});

test("a service comes back after any exit, later each time, and promptly again once it has been stable", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("web", 1, "1cpu", { ask: { restart: "always" } });
  const downtimeAfter = (uptime, exitCode) => {
    cluster.agents();
    cluster.wait(uptime);
    cluster.exit(cluster.live("web")[0], exitCode);
    const exitedAt = cluster.now;
    cluster.restart();
    while (cluster.live("web").length === 0) cluster.wait("100ms");
    return cluster.now - exitedAt;
  };
  expect([downtimeAfter("1s", 0), downtimeAfter("1s", 1), downtimeAfter("1s", 1), downtimeAfter("2m", 1)]).toEqual([
    500, 1000, 2000, 500,
  ]);
});

test("a job whose container an operator released has not succeeded", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("etl", 1, "1cpu", { ask: { retries: 3 } });
  cluster.allocate("etl", { release: ["c-1"] });
  cluster.agents();
  expect(cluster.app("etl").state).toBe("failed");
});

test("a new ask of a job needs a launch", () => {
  const cluster = given({ nodes: { a: "4cpu 4Gi" } });
  cluster.run("etl", 1, "1cpu");
  cluster.allocate("etl", { asks: [{ name: "bare" }, { name: "more", launch: LAUNCH }] });
  expect(cluster.events("etl")).toEqual(["request.rejected launch-required bare", "container.allocated c-2"]);
});

test("a cancelled job is final at once, and finishes when its last container has", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("etl", 5, "1cpu");
  cluster.cancel("etl");
  expect(cluster.app("etl")).toMatchObject({ state: "cancelled", asks: [{ waiting: 0, live: 1 }] });
  expect(cluster.app("etl").finishedAt).toBeUndefined();
  cluster.agents();
  expect(cluster.events("etl")).toEqual(["container.finished c-1 cancelled", "app.finished cancelled"]);
});

test("an index that was owed a run when the count was lowered is owed it again when the count is raised", () => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 2, "1cpu", { ask: { retries: 3 } });
  cluster.allocate("etl", { asks: [{ name: "main", count: 1 }] });
  cluster.exit("c-2", 1);
  cluster.restart();
  expect(indexes(cluster, "etl")).toEqual([0]);
  cluster.allocate("etl", { asks: [{ name: "main", count: 2 }] });
  expect(indexes(cluster, "etl")).toEqual([0, 1]);
});
