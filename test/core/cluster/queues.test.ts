import { expect, test } from "vitest";
import { given, LAUNCH, size } from "./given.ts";

/** Everyone asks before there is a node, so that the order of the grants alone decides. */
function contest(config, capacity, jobs) {
  const cluster = given(config);
  for (const [name, [resources, fields]] of Object.entries(jobs))
    cluster.run(name, 1000, resources, { tenant: name, ...fields });
  cluster.addNode("a", capacity);
  return Object.assign(cluster, { counts: () => Object.keys(jobs).map((name) => cluster.live(name).length) });
}

const TWO = { red: {}, blue: {} };

test("the example of the Dominant Resource Fairness paper settles at 3 and 2", () => {
  expect(contest({ tenants: TWO }, "9cpu 18Gi", { red: ["1cpu 4Gi"], blue: ["3cpu 1Gi"] }).counts()).toEqual([3, 2]);
});

test("it settles there too when one tenant came first and its containers end one by one", () => {
  const cluster = given({ tenants: TWO, nodes: { a: "9cpu 18Gi" } });
  cluster.run("red", 1000, "1cpu 4Gi", { tenant: "red" });
  cluster.run("blue", 1000, "3cpu 1Gi", { tenant: "blue" });
  for (let turn = 0; turn < 20; turn++) cluster.exit(cluster.holding("a")[0]);
  expect([cluster.live("red").length, cluster.live("blue").length]).toEqual([3, 2]);
});

test("weights divide the cluster, and then each tenant's part among its queues", () => {
  const tenants = { red: { weight: 2, queues: { etl: { weight: 3 }, web: {} } }, blue: {} };
  const jobs = {
    etl: ["1cpu", { tenant: "red", queue: "etl" }],
    web: ["1cpu", { tenant: "red", queue: "web" }],
    blue: ["1cpu"],
  };
  const cluster = contest({ tenants }, "120cpu", jobs);
  expect(cluster.counts()).toEqual([60, 20, 40]);
  expect(cluster.queue("red/etl")).toMatchObject({
    share: 0.5,
    fairShare: 0.5,
    containers: 60,
    waiting: 940,
    demand: size("940cpu"),
  });
  expect(cluster.queue("red")).toMatchObject({ apps: 2, guaranteed: size("80cpu"), leaf: false });
});

test("a queue under its min goes first, whatever its weight", () => {
  const tenants = { red: { weight: 100 }, blue: { min: { cpu: 7 } } };
  expect(contest({ tenants }, "10cpu", { red: ["1cpu"], blue: ["1cpu"] }).counts()).toEqual([3, 7]);
});

test("a min in GPUs gives no head start to work that needs none", () => {
  const tenants = { red: { min: { gpus: 4 } }, blue: {} };
  expect(contest({ tenants }, "10cpu 4gpu", { red: ["1cpu"], blue: ["1cpu"] }).counts()).toEqual([5, 5]);
});

test("idle capacity is lent up to max, at every level and in extra resources too", () => {
  const tenants = { red: { max: { cpu: 5 }, queues: { etl: { max: { extra: { licence: 2 } } }, web: {} } } };
  const jobs = {
    etl: ["1cpu 1licence", { tenant: "red", queue: "etl" }],
    web: ["1cpu", { tenant: "red", queue: "web" }],
  };
  const cluster = contest({ tenants }, "100cpu 100licence", jobs);
  expect(cluster.counts()).toEqual([2, 3]);
  expect(cluster.explain("web").queue).toMatchObject({ max: { cpuMillis: 5000 }, headroom: { cpuMillis: 0 } });
});

test("room that opened while a queue was at its max is found once it is under", () => {
  const cluster = given({ tenants: { red: { max: { cpu: 3 } } }, nodes: { small: "1cpu" } });
  cluster.run("wide", 1, "2cpu", { tenant: "red" });
  const [first] = cluster.run("narrow", 2, "1cpu", { tenant: "red" });
  cluster.addNode("other", "1cpu");
  cluster.addNode("large", "2cpu");
  expect(cluster.live("wide")).toEqual([]);
  cluster.exit(first);
  expect(cluster.where("wide")).toEqual(["large"]);
});

test("an ask that exceeds its queue's max is rejected", () => {
  const cluster = given({ tenants: { red: { max: { gpus: 1 } } } });
  const asks = [{ name: "train", resources: size("2gpu") }];
  expect(cluster.submit("job", { tenant: "red", asks })).toMatchObject({
    field: "asks[0].resources",
    detail: expect.stringContaining("needs 2 GPU, and queue red may have at most 1 GPU"),
  });
  cluster.submit("etl", { tenant: "red" });
  cluster.allocate("etl", { asks });
  expect(cluster.events("etl")).toEqual(["request.rejected exceeds-max train"]);
});

test.each([
  ["fair", [2, 2]],
  ["fifo", [4, 0]],
])("in %s order two applications get %j", (order, counts) => {
  const jobs = { older: ["1cpu", { tenant: "red" }], newer: ["1cpu", { tenant: "red" }] };
  expect(contest({ tenants: { red: { order } } }, "4cpu", jobs).counts()).toEqual(counts);
});

test("priority orders a queue's applications, and counts for nothing across tenants", () => {
  const jobs = {
    low: ["1cpu", { tenant: "red" }],
    high: ["1cpu", { tenant: "red", priority: 1000 }],
    blue: ["1cpu", { priority: -5 }],
  };
  expect(contest({ tenants: TWO }, "8cpu", jobs).counts()).toEqual([0, 4, 4]);
});

test("priority orders an application's asks", () => {
  const cluster = given();
  cluster.submit("etl", {
    asks: [0, 5].map((priority) => ({ name: `p${priority}`, priority, resources: size("1cpu") })),
  });
  cluster.addNode("a", "1cpu");
  expect(cluster.container("c-1").ask).toBe("p5");
});

test("masters hold at most half of what their queue can get, but one always may run", () => {
  const cluster = given({ tenants: { red: { max: { cpu: 4 } }, blue: { max: { cpu: 3 } } }, nodes: { a: "100cpu" } });
  const managed = (name, tenant, need) =>
    cluster.submit(name, { tenant, master: { resources: size(need), launch: LAUNCH } });
  for (const name of ["first", "second", "third"]) managed(name, "red", "1cpu");
  managed("large", "blue", "3cpu");
  expect(["first", "second", "third", "large"].map((name) => cluster.live(name).length)).toEqual([1, 1, 0, 1]);
  expect(cluster.explain("third").asks).toMatchObject([{ name: "@master", reason: "masters-share" }]);
  cluster.exit(cluster.live("first")[0]);
  expect(cluster.live("third")).toHaveLength(1);
});

test("a queue is named by its path, and a parent stands for its default", () => {
  const queues = { etl: { queues: { daily: {}, default: {} } }, web: {} };
  const cluster = given({ tenants: { red: { queues }, blue: { queues: { only: {} } } } });
  const queueOf = (tenant, queue) => cluster.submit("app", { tenant, queue })?.detail ?? cluster.app("app").queue;
  expect(["etl/daily", "etl.daily", "etl"].map((queue) => queueOf("red", queue))).toEqual([
    "etl/daily",
    "etl/daily",
    "etl/default",
  ]);
  expect([queueOf("blue"), queueOf("default")]).toEqual(["only", "default"]);
  expect(queueOf("red")).toContain("has no default queue; choose from etl/daily, etl/default, web");
});

test("a new configuration applies at once and kills nothing", () => {
  const cluster = contest({ tenants: { red: { max: { cpu: 2 } } } }, "8cpu", { red: ["1cpu"] });
  cluster.configure({ tenants: { red: { max: { cpu: 6 }, queues: { default: {}, web: {} } } } });
  expect(cluster.queue("red/default").containers).toBe(6);
  cluster.configure({ tenants: { red: { max: { cpu: 3 } } } });
  cluster.wait("1h");
  cluster.exit("c-1");
  expect(cluster.counts()).toEqual([5]);
});

test("a configuration that removes a queue with live work is refused whole", () => {
  const cluster = contest({ tenants: { red: { queues: { etl: {} } } } }, "1cpu", { red: ["1cpu"] });
  expect(cluster.configure({ tenants: { red: { queues: { web: {} } }, blue: {} } })).toMatchObject({
    field: "tenants.red.queues.etl",
  });
  expect(cluster.submit("new", { tenant: "blue" }).detail).toContain('no tenant "blue"');
});
