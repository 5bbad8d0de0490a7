/** What lending is worth on a trace: the same tasks run twice, as `any` and as guaranteed only. */
import { formatDuration } from "../../protocol/units.ts";
import { type Figures, type Moment, type Run, UsageRun, type UsageSettings } from "./run.ts";
import { usableSeries } from "./tasks.ts";
import type { Trace } from "./trace.ts";

export interface Summary {
  readonly workRatio: number;
  readonly lostWorkShare: number;
  readonly guaranteedEvictions: number;
  readonly trace: { readonly series: number; readonly seriesUsed: number; readonly steps: number };
  readonly lending: Figures;
  readonly guaranteedOnly: Figures;
}

export interface Replay {
  readonly summary: Summary;
  readonly timelines: Record<"lending" | "guaranteedOnly", readonly Moment[]>;
}

/** `onProgress` is given the part that is done, from 0 to 1. */
export function replayUsage(trace: Trace, settings: UsageSettings, onProgress?: (part: number) => void): Replay {
  const { fleet, steps, stepMs } = settings;
  const series = usableSeries(trace, fleet.capacity);
  const runs = [new UsageRun(series, settings, "any"), new UsageRun(series, settings, "guaranteed")];
  for (let step = 1; step <= steps; step++) {
    for (const run of runs) run.runStep();
    onProgress?.(step / steps);
  }
  const [lending, guaranteedOnly] = runs.map((run) => run.result()) as [Run, Run];
  if (lending.figures.tasksFinished === 0 || guaranteedOnly.figures.tasksFinished === 0)
    throw new Error(`No task finished in ${formatDuration(steps * stepMs)}; simulate more steps`);
  const { workCpuHours, lostCpuHours, guaranteedEvictions } = lending.figures;
  return {
    summary: {
      workRatio: workCpuHours / guaranteedOnly.figures.workCpuHours,
      lostWorkShare: lostCpuHours / workCpuHours,
      guaranteedEvictions,
      trace: { series: trace.series.length, seriesUsed: series.length, steps: trace.steps },
      lending: lending.figures,
      guaranteedOnly: guaranteedOnly.figures,
    },
    timelines: { lending: lending.timeline, guaranteedOnly: guaranteedOnly.timeline },
  };
}
