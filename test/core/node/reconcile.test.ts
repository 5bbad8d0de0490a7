import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isCurrent, news, reconcile } from "../../../src/core/node/reconcile.ts";

const NOTHING_TO_DO = { start: [], stop: [], terms: [], forget: [], hasStrays: false, lacksLaunches: false };

const wanted = (fields = {}) => ({ generation: 5, starting: [], running: [], stopping: [], launches: [], ...fields });
const held = (states, stop?) => new Map(Object.entries(states).map(([id, state]) => [id, { id, state, stop }]));
const launch = (...ids) => ({ app: "a-1", containers: ids.map((id, index) => ({ id, index })) });
const release = (id) => ({ id, reason: "released", message: "released" });
const ids = (containers) => containers.map(({ id }) => id);

test("a set counts unless its generation is lower than the highest seen", () => {
  expect([4, 5, 6].map((highest) => isCurrent(wanted(), highest))).toEqual([true, true, false]);
});

test("only listed containers that are not held are started", () => {
  const set = wanted({ starting: ["a", "b", "c"], launches: [launch("a", "b", "c", "unlisted"), launch("c")] });
  const plan = reconcile(set, held({ a: "running", b: "finished" }));
  expect(plan).toEqual({ ...NOTHING_TO_DO, start: [{ app: "a-1", containers: [{ id: "c", index: 2 }] }] });
});

test("a missing launch is asked for, unless more are on their way", () => {
  expect(reconcile(wanted({ starting: ["a"] }), held({}))).toEqual({ ...NOTHING_TO_DO, lacksLaunches: true });
  expect(reconcile(wanted({ starting: ["a"], more: true }), held({}))).toEqual(NOTHING_TO_DO);
});

test("a container that should be running and is unknown is lost, and is not started", () => {
  const plan = reconcile(wanted({ running: ["a"], launches: [launch("a")] }), held({}));
  expect(plan).toEqual({ ...NOTHING_TO_DO, stop: [expect.objectContaining({ id: "a", reason: "node-lost" })] });
});

test("a stop is carried out once, also for an unknown container, and never for a finished one", () => {
  const set = wanted({ stopping: ["live", "done", "unknown"].map(release) });
  expect(ids(reconcile(set, held({ live: "running", done: "finished" })).stop)).toEqual(["live", "unknown"]);
  expect(reconcile(wanted({ stopping: [release("a")] }), held({ a: "running" }, release("a")))).toEqual(NOTHING_TO_DO);
});

test("an outcome is news while it is listed, and forgotten only when it is not", () => {
  const containers = held({ a: "finished", b: "finished" });
  expect(ids(news(wanted({ running: ["a"] }), containers))).toEqual(["a"]);
  expect(reconcile(wanted({ running: ["a"] }), containers)).toEqual({ ...NOTHING_TO_DO, forget: ["b"] });
});

test("a start is news until the set shows it", () => {
  const set = wanted({ starting: ["a", "c"], running: ["b"] });
  expect(ids(news(set, held({ a: "running", b: "running", c: "accepted" })))).toEqual(["a"]);
});

test("a stray is stopped and never reported", () => {
  const plan = reconcile(wanted(), held({ a: "running" }));
  expect(plan).toMatchObject({ stop: [{ id: "a" }], forget: [], hasStrays: true });
  expect(news(wanted(), held({ a: "running" }))).toEqual([]);
  expect(news(undefined, held({ a: "finished" }, plan.stop[0]))).toEqual([]);
});

test("nothing is started, or asked for, until the last stray has gone", () => {
  const set = wanted({ starting: ["b", "c"], launches: [launch("b")] });
  expect(reconcile(set, held({ a: "running" }))).toMatchObject({ start: [], lacksLaunches: false });
  expect(reconcile(set, held({ a: "finished" }))).toMatchObject({ start: [launch("b")], lacksLaunches: true });
});

test("an eviction is passed on when it is new, changed or called off, also together with the launch", () => {
  const eviction = { reason: "preempted", message: "", stopAt: 1, killAt: 2, deadlineAt: 3 };
  const containers = held({ fresh: "running", done: "finished" });
  for (const id of ["same", "moved", "spared"]) containers.set(id, { id, state: "running", eviction });
  const terms = ["fresh", "done", "same", "launched", "unknown"].map((id) => ({ id, eviction: { ...eviction } }));
  terms.push({ id: "moved", eviction: { ...eviction, stopAt: 0 } });
  const set = wanted({
    running: [...containers.keys()],
    starting: ["launched"],
    launches: [launch("launched")],
    terms,
  });
  expect(ids(reconcile(set, containers).terms)).toEqual(["fresh", "moved", "spared", "launched"]);
});

test("the end of a container that is being stopped can only be brought forward", () => {
  const containers = new Map([["a", { id: "a", state: "running", stop: release("a"), eviction: { killAt: 5 } }]]);
  const changes = (eviction) => reconcile(wanted({ running: ["a"], terms: [{ id: "a", eviction }] }), containers).terms;
  expect([undefined, { killAt: 6 }, { killAt: 4 }].map((eviction) => changes(eviction).length)).toEqual([0, 0, 1]);
});

test("an update is passed on until it is answered, and the answer is news while the set lists it", () => {
  const containers = new Map([["a", { id: "a", state: "running", update: { id: 2 } }]]);
  const sets = [1, 2, 3, undefined].map((id) => wanted({ running: ["a"], terms: [{ id: "a", update: id && { id } }] }));
  expect(sets.map((set) => ids(reconcile(set, containers).terms))).toEqual([[], [], ["a"], []]);
  expect(sets.map((set) => news(set, containers).map(({ update }) => update))).toEqual([[], [{ id: 2 }], [], []]);
  expect(news(undefined, containers)).toEqual([{ id: "a", state: "running" }]);
});

test("once a plan is carried out, the same set calls for nothing more", async () => {
  const place = fc.constantFrom("starting", "running", "stopping", "unlisted");
  const state = fc.constantFrom("accepted", "running", "finished", undefined);
  const property = fc.property(fc.array(fc.record({ place, state })), (drawn) => {
    const all = drawn.map((container, index) => ({ id: `c-${index}`, ...container }));
    const at = (where) => ids(all.filter(({ place }) => place === where));
    const stopping = at("stopping").map(release);
    const set = wanted({ starting: at("starting"), running: at("running"), stopping, launches: [launch(...ids(all))] });
    const containers = new Map(all.filter(({ state }) => state).map((container) => [container.id, container]));
    const { start, stop, forget } = reconcile(set, containers);
    for (const { id } of start.flatMap((order) => order.containers)) {
      expect(containers.has(id)).toBe(false);
      containers.set(id, { id, state: "accepted" });
    }
    for (const order of stop)
      containers.set(order.id, { state: "finished", ...containers.get(order.id), id: order.id, stop: order });
    for (const id of forget) containers.delete(id);
    expect(reconcile(set, containers)).toMatchObject({ start: [], stop: [], forget: [], lacksLaunches: false });
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
