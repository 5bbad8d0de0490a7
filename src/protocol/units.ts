/**
 * The one place where amounts that people write become integers. Decimals are worked out exactly, never as floating
 * point, so 0.1 and 0.2 of a CPU add up to 0.3.
 */
import type { Resources } from "./resources.ts";

/** A whole number in the target unit, or a message that says what to write instead. */
export type Parsed = { value: number; error?: undefined } | { value?: undefined; error: string };

const NUMBER = String.raw`(\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})`;
const AMOUNT = new RegExp(String.raw`^${NUMBER}\s*([a-z]*)$`, "i");
const DURATION_PART = new RegExp(String.raw`${NUMBER}\s*([a-z]+)\s*`, "gy");
const CLOCK = /^(?:(\d{1,5})-)?(\d{1,6}):([0-5]\d):([0-5]\d)$/;

const KiB = 1024n;
const MiB = KiB ** 2n;

function spellings(units: [bigint, string][]): ReadonlyMap<string, bigint> {
  return new Map(units.flatMap(([size, names]) => names.split(" ").map((name) => [name, size] as const)));
}

const CPU_MILLIS = spellings([
  [1000n, " cpu cpus core cores"],
  [1n, "m"],
]);

const MEMORY_BYTES = spellings([
  [KiB, "k kb ki kib"],
  [MiB, "m mb mi mib"],
  [KiB ** 3n, "g gb gi gib"],
  [KiB ** 4n, "t tb ti tib"],
]);

const DURATION_MS = spellings([
  [1n, "ms"],
  [1000n, "s sec secs second seconds"],
  [60_000n, "m min mins minute minutes"],
  [3_600_000n, "h hr hrs hour hours"],
  [86_400_000n, "d day days"],
  [604_800_000n, "w week weeks"],
]);

/** `decimal × unit ÷ divisor`, rounded up so that nobody gets less than they wrote. */
function scale(decimal: string, unit: bigint, divisor = 1n): { whole: bigint; exact: boolean } {
  const [integer = "", fraction = ""] = decimal.split(".");
  const numerator = BigInt(integer + fraction) * unit;
  const denominator = 10n ** BigInt(fraction.length) * divisor;
  return { whole: (numerator + denominator - 1n) / denominator, exact: numerator % denominator === 0n };
}

function bounded(text: string, whole: bigint, most: number): Parsed {
  return whole <= most ? { value: Number(whole) } : { error: `${JSON.stringify(text)} is too large` };
}

function refuse(text: string, what: string, examples: string): Parsed {
  const hint = /\d,\d/.test(text) ? "a comma could mean decimals or thousands; write" : "write";
  return { error: `${JSON.stringify(text)} is not ${what}: ${hint} ${examples}` };
}

/** The largest amount of any one resource. Sums over the largest cluster stay exact. */
export const MAX_AMOUNT = 10 ** 10;
export const NO_CPU = "no process can run on no CPU: give at least 1m";
export const NO_MEMORY = "no process can run in no memory: give at least 1Mi";

const MAX_DURATION_MS = 100 * 365 * 86_400_000;

/** `2`, `0.5` or `500m`, in thousandths of a CPU. */
export function parseCpu(written: string | number): Parsed {
  const text = String(written).trim();
  const [, decimal, suffix = ""] = AMOUNT.exec(text) ?? [];
  const unit = CPU_MILLIS.get(suffix.toLowerCase());
  if (decimal === undefined || unit === undefined) return refuse(text, "an amount of CPU", "2, 0.5 or 500m");
  const { whole, exact } = scale(decimal, unit);
  return exact ? bounded(text, whole, MAX_AMOUNT) : { error: `"${text}" is finer than 1m, a thousandth of a CPU` };
}

/** `512M`, `4g` or `4 GiB`, in MiB. Every prefix is binary, as in Slurm and Docker. */
export function parseMemory(written: string | number): Parsed {
  const text = String(written).trim();
  const [, decimal, suffix = ""] = AMOUNT.exec(text) ?? [];
  if (decimal !== undefined && suffix === "") {
    return { error: `memory needs a unit: write ${decimal}Mi or ${decimal}Gi` };
  }
  const unit = MEMORY_BYTES.get(suffix.toLowerCase());
  if (decimal === undefined || unit === undefined) return refuse(text, "an amount of memory", "512Mi, 4G or 1.5GiB");
  return bounded(text, scale(decimal, unit, MiB).whole, MAX_AMOUNT);
}

/** `90s`, `1h30m`, `2d`, `01:30:00` or Slurm's `2-12:00:00`, in milliseconds. */
export function parseDuration(written: string | number): Parsed {
  const text = String(written).trim();
  if (text === "0") return { value: 0 };
  if (AMOUNT.exec(text)?.[2] === "") return { error: `a duration needs a unit: write ${text}s, ${text}m or ${text}h` };
  if (/^\d+:\d+$/.test(text)) {
    return { error: `"${text}" could be hours and minutes, or minutes and seconds: write 00:${text} or ${text}:00` };
  }
  const [clock, days = 0, hours, minutes, seconds] = CLOCK.exec(text) ?? [];
  let rest = clock === undefined ? text.toLowerCase() : `${days}d${hours}h${minutes}m${seconds}s`;
  let total = 0n;
  for (const [part, decimal = "", suffix = ""] of rest.matchAll(DURATION_PART)) {
    const unit = DURATION_MS.get(suffix);
    if (unit === undefined) break;
    total += scale(decimal, unit).whole;
    rest = rest.slice(part.length);
  }
  if (text === "" || rest !== "") return refuse(text, "a duration", "90s, 1h30m, 2d or 01:30:00");
  return bounded(text, total, MAX_DURATION_MS);
}

export function formatCpu(cpuMillis: number): string {
  return String(cpuMillis / 1000);
}

/** Exact below 1 GiB and for whole GiB; otherwise to one decimal. */
export function formatMemory(memoryMiB: number): string {
  return Math.abs(memoryMiB) < 1024 ? `${memoryMiB}Mi` : `${Number((memoryMiB / 1024).toFixed(1))}Gi`;
}

/** The two largest units, such as `1h30m`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms}ms`;
  const seconds = Math.floor(ms / 1000);
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ] as const;
  const largest = parts.findIndex(([count]) => count > 0);
  return parts
    .slice(largest, largest + 2)
    .map(([count, unit]) => (count > 0 ? `${count}${unit}` : ""))
    .join("");
}

/** Such as `2 CPU, 4Gi, 1 GPU, 2 licence`, leaving out what is zero. */
export function formatResources({ cpuMillis, memoryMiB, gpus, extra }: Resources): string {
  const parts = [
    cpuMillis !== 0 && `${formatCpu(cpuMillis)} CPU`,
    memoryMiB !== 0 && formatMemory(memoryMiB),
    gpus !== 0 && `${gpus} GPU`,
    ...Object.entries(extra ?? {}).map(([name, amount]) => `${amount} ${name}`),
  ];
  return parts.filter((part) => part !== false).join(", ") || "nothing";
}
