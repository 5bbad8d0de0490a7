import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Container, Event } from "../../src/client/index.ts";
import { Sightings } from "../../src/client/sightings.ts";

type Happening = Extract<Event, { container: Container }>;
type Move = [kind: "allocate" | "start" | "notice" | "finish", pick: number];

/** The events of an application whose serials have gaps, as other applications' containers come between. */
function historyOf(moves: Move[]): Happening[] {
  const events: Happening[] = [];
  const live = new Map<string, Container>();
  const emit = (type: string, container: Container) => {
    if (type === "finished") live.delete(container.id);
    else live.set(container.id, container);
    events.push({ cursor: events.length + 1, at: events.length, type: `container.${type}`, container } as Happening);
  };
  for (const [kind, pick] of moves) {
    const at = events.length;
    const old = [...live.values()][pick % live.size];
    if (kind === "allocate" || !old) emit("allocated", { id: `c-${2 * at + 1}`, allocatedAt: at } as Container);
    else if (kind === "finish") emit("finished", { ...old, finishedAt: at, deadlineAt: undefined });
    else if (kind === "start" && old.startedAt === undefined) emit("started", { ...old, startedAt: at });
    else if (old.deadlineAt === undefined) emit("preempting", { ...old, deadlineAt: at + 100 });
    else emit("spared", { ...old, deadlineAt: undefined });
  }
  return events;
}

const stateOf = (events: Happening[]) => [
  ...new Map(events.map(({ container }) => [container.id, container])).values(),
];
const idsOf = (events: Happening[], type: string) =>
  events.filter((event) => event.type === type).map(({ container }) => container.id);

/** As `Master.live` follows them. */
function liveAfter(events: Happening[], before: Container[] = []): Map<string, Container> {
  const live = new Map(before.map((container) => [container.id, container]));
  for (const { type, container } of events) {
    if (type === "container.finished") live.delete(container.id);
    else live.set(container.id, container);
  }
  return live;
}

test("wherever a reader starts and whatever expires, each exit comes once and the live containers end up right", async () => {
  const move = fc.tuple(fc.constantFrom("allocate", "start", "notice", "finish"), fc.nat(5));
  /** Read so many events, miss so many, and get a listing that is so many ahead of its cursor. */
  const lapse = fc.tuple(fc.nat(10), fc.integer({ min: 1, max: 10 }), fc.nat(6));
  const moves = fc.array(move, { minLength: 20, maxLength: 80 });
  const property = fc.property(moves, fc.nat(15), fc.array(lapse, { maxLength: 4 }), (made, start, lapses) => {
    const history = historyOf(made);
    const sightings = new Sightings();
    const passed: Happening[] = [];
    let cursor = start;
    const read = (count: number) => {
      passed.push(...history.slice(cursor, cursor + count).filter((event) => sightings.admit(event)));
      cursor += count;
    };
    for (const [count, missed, ahead] of lapses) {
      read(count);
      cursor += missed;
      passed.push(...(sightings.catchUp(stateOf(history.slice(0, cursor + ahead)), cursor) as Happening[]));
    }
    read(history.length);

    if (lapses.length === 0) expect(passed).toEqual(history.slice(start));
    for (const type of ["container.allocated", "container.started", "container.finished"]) {
      expect(new Set(idsOf(passed, type)).size).toBe(idsOf(passed, type).length);
      expect(idsOf(passed, type)).toEqual(expect.arrayContaining(idsOf(history.slice(start), type)));
    }
    const inherited = [...liveAfter(history.slice(0, start)).values()];
    expect(liveAfter(passed, inherited)).toEqual(liveAfter(history));
    expect(sightings.size).toBeLessThanOrEqual(liveAfter(history).size + (lapses.length === 0 ? inherited.length : 0));
  });
  await fc.assert(property, { seed: 3, numRuns: 3000 });
});

test("a notice that came or went while events expired is made up for, once", () => {
  const history = historyOf([
    ["allocate", 0],
    ["notice", 0],
    ["notice", 0],
  ]);
  const sightings = new Sightings();
  const catchUp = (cursor: number) => sightings.catchUp(stateOf(history.slice(0, cursor)), cursor);
  expect(catchUp(1)).toMatchObject([{ type: "container.allocated" }]);
  expect(catchUp(2)).toMatchObject([{ type: "container.preempting", deadlineAt: 101 }]);
  expect(catchUp(2)).toEqual([]);
  expect(catchUp(3)).toMatchObject([{ type: "container.spared" }]);
  expect(sightings.admit(history[2] as Happening)).toBe(false);
});

test("other events pass, hide no notice, and do not bring a finished container back", () => {
  const [allocated, notice, finished] = historyOf([
    ["allocate", 0],
    ["notice", 0],
    ["finish", 0],
  ]) as Event[];
  const as = (type: string) => ({ ...notice, type }) as Event;
  const events = [
    allocated,
    as("update.denied"),
    notice,
    as("container.updated"),
    finished,
    as("container.updated"),
    as("request.rejected"),
  ];
  const sightings = new Sightings();
  expect(events.map((event) => sightings.admit(event as Event))).toEqual([true, true, true, true, true, false, true]);
});

test("pauses, resumptions and changes that came while events expired are made up for, once", () => {
  const running = { id: "c-1", allocatedAt: 0, startedAt: 1, state: "running", execution: "guaranteed", version: 0 };
  const sightings = new Sightings();
  const catchUp = (change: object) =>
    sightings.catchUp([{ ...running, ...change } as Container], 9).map(({ type }) => type.split(".")[1]);
  expect(catchUp({ deadlineAt: 5 })).toEqual(["allocated", "started", "preempting"]);
  expect(catchUp({ state: "paused" })).toEqual(["paused"]);
  expect(catchUp({ state: "paused" })).toEqual([]);
  expect(sightings.admit({ type: "container.paused", container: { ...running, state: "paused" } } as Event)).toBe(
    false,
  );
  expect(catchUp({ version: 2, deadlineAt: 7 })).toEqual(["resumed", "updated", "preempting"]);
  const demoted = { ...running, version: 3, execution: "opportunistic" } as Container;
  expect(sightings.catchUp([demoted], 9)).toMatchObject([{ type: "container.updated", cause: "eviction" }]);
  expect(catchUp({ ...demoted, state: "paused" })).toEqual(["paused"]);
  expect(catchUp({ ...demoted, state: "stopping" })).toEqual([]);
});

test("a listing warns of a lease that is past its half, unless the server has warned of that end", () => {
  const now = Date.now();
  const leased = (id: string, leftMs: number) =>
    ({ id, allocatedAt: now - 60_000, leaseEndsAt: now + leftMs }) as Container;
  const [young, old, warned, renewed] = [
    leased("c-1", 600_000),
    leased("c-2", 9000),
    leased("c-3", 9000),
    leased("c-4", 9000),
  ];
  const sightings = new Sightings();
  for (const container of [young, old, warned, renewed])
    sightings.admit({ type: "container.allocated", cursor: 1, at: now, container });
  for (const container of [warned, renewed])
    sightings.admit({ type: "container.expiring", cursor: 2, at: now, container });
  const events = sightings.catchUp([young, old, warned, leased("c-4", 20_000)], 3) as Happening[];
  expect(idsOf(events, "container.expiring")).toEqual(["c-2", "c-4"]);
});
