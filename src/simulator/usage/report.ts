/** A replay of a usage trace, put for people to read. */
import { max, mean, range, sum } from "d3-array";
import { formatDuration, formatResources } from "../../protocol/units.ts";
import { number, percent } from "../report/numbers.ts";
import type { Report } from "../report/page.ts";
import type { Plot, Point } from "../report/plot.ts";
import type { Replay } from "./replay.ts";
import type { Figures, Moment, UsageSettings } from "./run.ts";

const HOUR_MS = 3_600_000;
/** More points than this would only blur a line, and make the file grow with the replay. */
const POINTS_PER_LINE = 250;

const ROWS: Record<string, (figures: Figures) => string> = {
  "Tasks finished": ({ tasksFinished }) => number(tasksFinished),
  "Work, in CPU-hours": ({ workCpuHours }) => number(workCpuHours),
  "Lost, in CPU-hours": ({ lostCpuHours }) => number(lostCpuHours),
  Evictions: ({ evictions }) => number(sum(Object.values(evictions))),
  "Evictions under memory pressure": ({ evictions }) => number(evictions.pressure ?? 0),
  Promotions: ({ promotions }) => number(promotions),
  "Mean slowdown": ({ meanSlowdown }) => `${number(meanSlowdown, 3)}×`,
  "CPU allocated": ({ cpuAllocated }) => percent(cpuAllocated),
  "CPU used": ({ cpuUsed }) => percent(cpuUsed),
  "Samples with demand over a node's CPU": ({ cpuOverload }) => percent(cpuOverload, 2),
  "Memory allocated": ({ memoryAllocated }) => percent(memoryAllocated),
  "Memory used": ({ memoryUsed }) => percent(memoryUsed),
  "Memory used on one node, at most": ({ peakNodeMemory }) => percent(peakNodeMemory),
};

/** `source` names the trace. */
export function reportOn({ summary, timelines }: Replay, settings: UsageSettings, source: string): Report {
  const { workRatio, lostWorkShare, guaranteedEvictions, trace, lending, guaranteedOnly } = summary;
  const { fleet, steps, stepMs, backlog, seed, promote = "in-place", onPreempt = "stop" } = settings;
  const repeats = steps > trace.steps ? `; the trace starts again after ${number(trace.steps)}` : "";
  return {
    title: "Lending against guaranteed-only",
    setting: {
      Trace: `${source}, ${number(trace.seriesUsed)} of its ${number(trace.series)} series`,
      Fleet: `${number(fleet.nodes)} × ${formatResources(fleet.capacity)}`,
      Length: `${number(steps)} steps of ${formatDuration(stepMs)}${repeats}`,
      Tasks: `seed ${seed}, ${number(backlog)} waiting, promote ${promote}, on preemption ${onPreempt}`,
    },
    headlines: [
      { value: `${number(workRatio, 2)}×`, meaning: "the work of guaranteed-only" },
      { value: percent(lostWorkShare, 2), meaning: "of that work lost to evictions" },
      { value: number(guaranteedEvictions), meaning: "evictions of guaranteed work" },
    ],
    table: [
      ["", "Lending", "Guaranteed only"],
      ...Object.entries(ROWS).map(([name, cell]) => [name, cell(lending), cell(guaranteedOnly)]),
    ],
    plots: plotsOf(timelines),
  };
}

function plotsOf({ lending, guaranteedOnly }: Replay["timelines"]): Plot[] {
  const x = { title: "Hours" };
  const share = { title: "Of capacity", unit: "%" };
  const shares = (timeline: readonly Moment[], key: keyof Moment): Point[] =>
    pointsOf(timeline, (moments) => 100 * (mean(moments, (moment) => moment[key]) ?? 0));
  const totals = (timeline: readonly Moment[], key: keyof Moment): Point[] =>
    pointsOf(timeline, (moments) => moments.at(-1)?.[key] ?? 0);
  const lines = (allocated: keyof Moment, used: keyof Moment): Plot["lines"] => [
    { name: "Allocated", points: shares(lending, allocated) },
    { name: "Used", points: shares(lending, used) },
    { name: "Allocated, guaranteed only", points: shares(guaranteedOnly, allocated), isReference: true },
  ];
  return [
    {
      title: "Work so far",
      x,
      y: { title: "CPU-hours" },
      lines: [
        { name: "Finished", points: totals(lending, "workCpuHours") },
        { name: "Lost", points: totals(lending, "lostCpuHours") },
        { name: "Finished, guaranteed only", points: totals(guaranteedOnly, "workCpuHours"), isReference: true },
      ],
    },
    { title: "CPU", x, y: share, lines: lines("cpuAllocated", "cpuUsed") },
    {
      title: "Memory",
      x,
      y: share,
      lines: lines("memoryAllocated", "memoryUsed").toSpliced(2, 0, {
        name: "Peak on the fullest node",
        points: pointsOf(lending, (moments) => 100 * (max(moments, (moment) => moment.peakNodeMemory) ?? 0)),
      }),
    },
  ];
}

function pointsOf(timeline: readonly Moment[], heightOf: (moments: Moment[]) => number): Point[] {
  const size = Math.ceil(timeline.length / POINTS_PER_LINE);
  return range(0, timeline.length, size).map((from) => {
    const moments = timeline.slice(from, from + size);
    return { x: (moments.at(-1)?.atMs ?? 0) / HOUR_MS, y: heightOf(moments) };
  });
}
