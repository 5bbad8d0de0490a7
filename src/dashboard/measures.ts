/** Amounts and instants as the dashboard shows them. */
import { ago } from "../client/wording/index.ts";
import type { Usage } from "../protocol/schemas/common.ts";
import { formatMemory } from "../protocol/units.ts";

export interface Measure {
  readonly key: keyof Usage;
  /** As in the lending policy. */
  readonly name: "cpu" | "memory";
  readonly title: string;
  /** What a chart counts in, so that its ticks are round numbers. */
  readonly unit: number;
  /** The steps that its axis may take, in `unit`. */
  readonly ticks: number[];
  format(amount: number): string;
}

/** Of CPUs or GiB. From here on, decimals are noise. */
const LARGE = 200;
const count = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

export function formatCount(amount: number): string {
  return count.format(amount);
}

export const CPU: Measure = {
  key: "cpuMillis",
  name: "cpu",
  title: "CPU",
  unit: 1000,
  ticks: Array.from({ length: 10 }, (_, i) => [1, 2, 5].map((step) => (step * 10 ** i) / 100)).flat(),
  format: (cpuMillis) => formatCount(cpuMillis < 1000 * LARGE ? cpuMillis / 1000 : Math.round(cpuMillis / 1000)),
};

export const MEMORY: Measure = {
  key: "memoryMiB",
  name: "memory",
  title: "Memory",
  unit: 1024,
  ticks: Array.from({ length: 36 }, (_, i) => 2 ** (i - 10)),
  format: (memoryMiB) =>
    memoryMiB < 1024 * LARGE ? formatMemory(Math.round(memoryMiB)) : `${formatCount(Math.round(memoryMiB / 1024))}Gi`,
};

export const MEASURES: readonly Measure[] = [CPU, MEMORY];

/** The time of day in the browser's zone, with the date if that is not today's. */
export function formatClock(at: number): string {
  const isToday = new Date(at).toDateString() === new Date().toDateString();
  return new Date(at).toLocaleString([], {
    dateStyle: isToday ? undefined : "short",
    timeStyle: "medium",
    hourCycle: "h23",
  });
}

/** Such as `14:02:11, 5m ago`. */
export function formatMoment(at: number | undefined): string | undefined {
  return at === undefined ? undefined : `${formatClock(at)}, ${ago(at)}`;
}
