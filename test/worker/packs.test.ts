import * as fc from "fast-check";
import { expect, test } from "vitest";
import { packContainers, packEvents, unpackContainers, unpackEvents } from "../../src/worker/storage/packs.ts";

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (...values) => fc.constantFrom(...values);
const time = fc.integer({ min: 0, max: 3 }).map((offset) => 1_800_000_000_000 + offset);
const size = few({ cpuMillis: 1, memoryMiB: 1, gpus: 0 }, { cpuMillis: 2, memoryMiB: 1, gpus: 1 });
const update = maybe(few({ id: 1, cause: "master" }, { id: 2, cause: "pause" }));

const container = fc.record({
  id: fc.nat(),
  app: few(1, 2),
  ask: few("a", "0"),
  index: fc.nat(),
  host: few({ id: "1", name: "a", address: "a" }, { id: "2", name: "b", address: "b" }),
  state: few("allocated", "running", "stopping"),
  isPaused: fc.boolean(),
  resources: size,
  execution: few("guaranteed", "opportunistic"),
  version: few(0, 1),
  promote: maybe(few("in-place", "relocate")),
  replaces: maybe(few(1, 2)),
  replacedBy: maybe(few(1, 2)),
  lease: maybe(few("forever", { endsAt: 5, onExpiry: "stop" })),
  renewal: update,
  waiting: update,
  sent: update,
  refs: maybe(few(["r"])),
  withheld: maybe(size),
  failures: few(0, 1),
  portNames: maybe(few(["rpc"])),
  launch: maybe(few(1, 2)),
  allocatedAt: time,
  startedAt: maybe(time),
  ports: maybe(few({ rpc: 1 })),
  stopGraceMs: maybe(few(0, 1)),
  notice: maybe(few({ action: "stop" })),
  stop: maybe(few({ reason: "released", message: "" })),
});
const ending = fc.record({
  state: few("finished"),
  finishedAt: time,
  outcome: fc.record({
    reason: few("exited", "preempted"),
    message: few("", "a"),
    exitCode: maybe(few(0, 1)),
    signal: maybe(few("SIGKILL")),
    peakMemoryMiB: maybe(few(0, 7)),
  }),
});

/** Neighbours that differ in one field or in none, which is where sharing could confuse them. */
const neighbours = fc.tuple(container, fc.array(fc.tuple(container, fc.nat(), maybe(ending)))).map(([first, others]) =>
  others.map(([other, field, end]) => ({
    ...first,
    ...Object.fromEntries(
      Object.entries(other)
        .slice(field % 40)
        .slice(0, 1),
    ),
    ...end,
  })),
);

test("containers and events come out of a pack as they went in", () => {
  const property = fc.property(neighbours, (containers) => {
    const events = [...containers, undefined].map((each, at) => ({ at, what: { type: `${at % 2}` }, container: each }));
    expect(unpackContainers(JSON.parse(packContainers(containers)))).toEqual(containers);
    expect(unpackEvents(JSON.parse(packEvents(events)))).toEqual(events);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
