import { expect, test } from "vitest";
import { historyFields } from "../../src/cli/display/sparkline.ts";
import { Failures } from "../../src/cli/run/exit-code.ts";
import { progress } from "../../src/cli/run/progress.ts";
import type { App, Container, Event } from "../../src/client/index.ts";
import { summarizeWaits } from "../../src/client/wording/index.ts";
import { given } from "../core/cluster/given.ts";

const minutes = (points: [minute: number, cpuMillis: number][]) =>
  points.map(([minute, cpuMillis]) => ({ at: minute * 60_000, cpuMillis, memoryMiB: 0 }));

test("a history is drawn against its peak, and an empty one not at all", () => {
  const fields = historyFields(minutes([0, 1000, 7000].map((cpuMillis, minute) => [minute, cpuMillis])));
  expect(fields["CPU history"]).toMatch(/^▁▂█ {2}peak 7, since /);
  expect(fields["Memory history"]).toMatch(/^▁▁▁ {2}peak 0Mi/);
  expect(historyFields(minutes([[0, 5]]))["CPU history"]).toMatch(/^█ /);
  expect(historyFields([])).toEqual({});
});

test("a long history keeps a short peak, and gives equal time equal width", () => {
  const early = Array.from({ length: 100 }, (_, i): [number, number] => [5 * i, 0]);
  const late = Array.from({ length: 500 }, (_, i): [number, number] => [500 + i, i === 250 ? 7000 : 1000]);
  expect(historyFields(minutes([...early, ...late]))["CPU history"]).toMatch(/^▁{24}▂{11}█▂{12} {2}peak 7,/);
});

const OLD = { id: "c-1", ask: "main", index: 0, node: "a" } as Container;
const NEW = { ...OLD, id: "c-2", node: "b", replaces: "c-1" };
const said = (type: string, container: Container, rest = {}) =>
  progress({} as App, { type, container, ...rest } as Event);

test("`run` tells a relocation from a requeue, and a demotion from a stop", () => {
  expect(said("container.allocated", OLD)).toBeUndefined();
  expect(said("container.allocated", NEW)).toBe("c-2 (main[0]) on b takes over from c-1, from the beginning.");
  const outcome = { reason: "relocated", message: "it moved" } as const;
  expect(said("container.finished", { ...OLD, outcome })).toBe("c-1 (main[0]): relocated: it moved");
  const demoted = { ...OLD, execution: "opportunistic", resources: { cpuMillis: 1000, memoryMiB: 1024, gpus: 0 } };
  expect(said("container.updated", demoted as Container, { cause: "eviction", update: {} })).toContain(
    "is demoted to make way, and runs on as opportunistic",
  );
});

test("a replacement that is dropped does not hide the exit code of the container that it was to replace", () => {
  const failures = new Failures(false);
  failures.hear({
    type: "container.finished",
    cursor: 1,
    at: 0,
    container: { ...OLD, outcome: { reason: "exited", exitCode: 3, message: "" } },
  });
  failures.hear({
    type: "container.finished",
    cursor: 1,
    at: 0,
    container: { ...NEW, outcome: { reason: "cancelled", message: "" } },
  });
  expect(failures.exitCode()).toBe(3);
});

test("a paused container waits to resume", () => {
  const cluster = given({ nodes: { a: "1cpu" } });
  cluster.run("spare", 1, "1cpu", { ask: { execution: "opportunistic", onPreempt: "pause" } });
  cluster.run("owner", 1, "1cpu");
  cluster.wait("1s");
  cluster.agents();
  expect(summarizeWaits(cluster.explain("spare"))).toEqual([expect.stringContaining("is waiting to resume c-1")]);
});
