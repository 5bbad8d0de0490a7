import { expect, test } from "vitest";
import { allocateAsMaster } from "../../../src/core/cluster/apps/allocate.ts";
import { register } from "../../../src/core/cluster/apps/attempts.ts";
import { given, LAUNCH, size } from "./given.ts";

const maps = (count, fields) => ({ name: "maps", count, resources: size("1cpu"), ...fields });

function outside(capacity = "6cpu") {
  const cluster = given({ nodes: { a: capacity } });
  cluster.submit("etl");
  return cluster;
}

test("an ask that is sent again is not granted again", () => {
  const cluster = outside("6cpu");
  cluster.allocate("etl", { asks: [maps(10)] });
  cluster.allocate("etl", { asks: [maps(10)] });
  cluster.addNode("b", "100cpu");
  cluster.allocate("etl", { asks: [maps(10)] });
  expect(cluster.live("etl")).toHaveLength(10);
  expect(cluster.app("etl").asks[0]).toMatchObject({ granted: 10, live: 10, waiting: 0 });
});

test("lowering the count cancels what waits and leaves what was granted", () => {
  const cluster = outside("2cpu");
  cluster.allocate("etl", { asks: [maps(10)] });
  cluster.allocate("etl", { asks: [{ name: "maps", count: 0 }] });
  cluster.addNode("b", "8cpu");
  expect(cluster.app("etl").asks[0]).toMatchObject({ granted: 2, live: 2, waiting: 0 });
});

test("sending a name again changes only the fields given, and only for what is not granted", () => {
  const cluster = outside("3cpu 8Gi");
  cluster.allocate("etl", { asks: [maps(2, { resources: size("2cpu 1Gi"), ports: ["rpc"] })] });
  cluster.allocate("etl", { asks: [{ name: "maps", resources: { cpuMillis: 1000 } }] });
  expect(cluster.live("etl").map((id) => cluster.container(id).resources)).toEqual([
    size("2cpu 1Gi"),
    size("1cpu 1Gi"),
  ]);
  expect(cluster.app("etl").asks[0]).toMatchObject({ count: 2, ports: ["rpc"] });
});

test("a grant reaches the node only once it is started, and its launch travels once", () => {
  const cluster = outside();
  cluster.allocate("etl", { asks: [maps(2)] });
  expect(cluster.wanted("a").starting).toEqual([]);
  cluster.allocate("etl", { start: ["c-1", "c-2"].map((container) => ({ container, launch: LAUNCH })) });
  expect(cluster.wanted("a").launches).toMatchObject([{ launch: LAUNCH, containers: [{ id: "c-1" }, { id: "c-2" }] }]);
  expect(cluster.wanted("a")).toMatchObject({ starting: ["c-1", "c-2"], launches: [] });
  cluster.agents();
  expect(cluster.launches.size).toBe(0);
});

test("launches that do not fit one wanted set follow in the next", () => {
  const cluster = outside();
  cluster.allocate("etl", { asks: [maps(5)] });
  const launch = (id) => ({ command: [id], files: { data: "x".repeat(200_000) } });
  cluster.allocate("etl", {
    start: cluster.live("etl").map((container) => ({ container, launch: launch(container) })),
  });
  const sets = [cluster.wanted("a"), cluster.wanted("a")];
  expect(sets.map(({ launches, more, starting }) => [launches.length, more, starting.length])).toEqual([
    [3, true, 5],
    [2, undefined, 5],
  ]);
});

test("a released container keeps its room until the agent confirms the exit", () => {
  const cluster = outside("1cpu");
  cluster.allocate("etl", { asks: [maps(2, { launch: LAUNCH })] });
  cluster.events("etl");
  cluster.allocate("etl", { release: ["c-1"] });
  expect(cluster.events("etl")).toEqual([]);
  expect(cluster.container("c-1").state).toBe("stopping");
  cluster.agents();
  expect(cluster.events("etl")).toEqual([
    "container.finished c-1 released",
    "container.allocated c-2",
    "container.started c-2",
  ]);
});

test("a grant that is not started in time is taken back", () => {
  const cluster = outside();
  cluster.allocate("etl", { asks: [maps(1)] });
  cluster.wait("30s");
  cluster.allocate("etl", { asks: [maps(3)], start: [{ container: "c-1", launch: LAUNCH }] });
  cluster.allocate("etl", { release: ["c-3"] });
  cluster.events("etl");
  cluster.wait("59s");
  expect(cluster.events("etl")).toEqual([]);
  cluster.wait("1s");
  expect(cluster.events("etl")).toEqual(["container.finished c-2 start-timeout"]);
});

test("an item that cannot be done is rejected, and the others go ahead", () => {
  const cluster = outside();
  const [foreign] = cluster.run("other", 1, "1cpu");
  cluster.allocate("etl", { asks: [maps(2)] });
  cluster.events("etl");
  const start = ["c-2", "c-2", "c-99"].map((container) => ({ container, launch: LAUNCH }));
  cluster.allocate("etl", { start, release: [foreign, "c-3", "c-3"] });
  expect(cluster.events("etl")).toEqual([
    "request.rejected already-started c-2",
    "request.rejected unknown-container c-99",
    `request.rejected unknown-container ${foreign}`,
    "container.finished c-3 released",
    "request.rejected unknown-container c-3",
  ]);
  expect(cluster.container(foreign).state).toBe("running");
});

test("a repeated seq only reads, and a gap is refused", () => {
  const cluster = outside();
  cluster.step((state) => register(state, cluster.liveApp("etl"), undefined));
  const call = (request) => cluster.step((state) => allocateAsMaster(state, cluster.liveApp("etl"), request))?.refused;
  expect(call({ asks: [maps(1)] })).toBe("invalid-request");
  expect(call({ seq: 1, asks: [maps(1)] })).toBeUndefined();
  cluster.restart();
  expect(call({ seq: 1, asks: [maps(5)] })).toBeUndefined();
  expect(call({ seq: 3, asks: [maps(5)] })).toBe("sequence-gap");
  expect(cluster.live("etl")).toHaveLength(1);
});
