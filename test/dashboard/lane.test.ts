import { expect, test } from "vitest";
import { laneOf } from "../../src/dashboard/pages/apps/lane.ts";

const size = (cpus) => ({ cpuMillis: 1000 * cpus, memoryMiB: 1024 * cpus, gpus: 0 });
const BORROWER = {
  id: "c-1",
  ask: "main",
  index: 0,
  allocatedAt: 0,
  state: "running",
  execution: "opportunistic",
  resources: size(1),
};

test("an update that grows and promotes gets both marks, and a pause its own", () => {
  const grown = { ...BORROWER, execution: "guaranteed", resources: size(4) };
  const paused = { ...grown, state: "paused" };
  const events = [
    { at: 0, type: "container.started", container: BORROWER },
    { at: 10, type: "container.updated", container: grown, update: {} },
    { at: 20, type: "container.paused", container: paused },
  ];
  const { stretches, marks } = laneOf(paused, events, 50);
  expect(marks.map(({ at, kind }) => `${at} ${kind}`)).toEqual(["10 resized", "10 promoted", "20 paused"]);
  expect(stretches).toEqual([
    { fromAt: 0, untilAt: 10, kind: "opportunistic", thickness: 0.25 },
    { fromAt: 10, untilAt: 20, kind: "guaranteed", thickness: 1 },
    { fromAt: 20, untilAt: 50, kind: "idle", thickness: 1 },
  ]);
});

test("an eviction is marked though its events are no longer kept, and a failure is not one", () => {
  const ended = (reason) =>
    laneOf({ ...BORROWER, state: "finished", finishedAt: 30, outcome: { reason, message: "" } }, [], 50);
  expect(ended("preempted")).toMatchObject({ stretches: [{ untilAt: 30 }], marks: [{ at: 30, kind: "evicted" }] });
  expect(ended("out-of-memory").marks).toEqual([]);
});
