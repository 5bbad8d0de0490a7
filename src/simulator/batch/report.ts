/** A replay of a batch log, put for people to read. */
import { quantile, range } from "d3-array";
import { number, percent } from "../report/numbers.ts";
import type { Report } from "../report/page.ts";
import type { LogReplay, LogSettings } from "./replay.ts";

/** `source` names the log. */
export function reportOnLog({ summary, waitsMs }: LogReplay, settings: LogSettings, source: string): Report {
  const { jobs, dropped, nodes, meanWaitSeconds, maxWaitSeconds, meanBoundedSlowdown, workCpuHours, lostCpuHours } =
    summary;
  const waitSeconds = (part: number): number => (quantile(waitsMs, part) ?? 0) / 1000;
  const points = range(101).map((x) => ({ x, y: waitSeconds(x / 100) / 3600 }));
  return {
    title: "Waiting in a batch log",
    setting: {
      Log: `${source}, ${number(jobs)} of its ${number(jobs + dropped)} jobs; the rest never ran`,
      Fleet: `${number(nodes)} × 1 CPU`,
      Jobs: `order ${settings.order}, execution ${settings.execution}`,
    },
    headlines: [
      { value: `${number(meanWaitSeconds)} s`, meaning: "mean wait" },
      { value: number(meanBoundedSlowdown, 1), meaning: "mean bounded slowdown" },
      { value: percent(lostCpuHours / workCpuHours, 1), meaning: "of the work lost to evictions" },
    ],
    table: [
      ["Wait", "Seconds"],
      ["Median", number(waitSeconds(0.5))],
      ["90th percentile", number(waitSeconds(0.9))],
      ["99th percentile", number(waitSeconds(0.99))],
      ["Longest", number(maxWaitSeconds)],
    ],
    plots: [
      { title: "Wait", x: { title: "Percentile of jobs" }, y: { title: "Hours" }, lines: [{ name: "Wait", points }] },
    ],
  };
}
