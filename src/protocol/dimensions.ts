/** Resources one dimension at a time, for rules such as a queue's `min` that name only some of them. */
import { add, extraAmount, NOTHING, type Resources } from "./resources.ts";
import { formatCpu, formatMemory } from "./units.ts";

/** An amount of one kind of resource. */
export interface Dimension {
  /** As the configuration writes it: `cpu`, `memory`, `gpus` or `extra.NAME`. */
  readonly name: string;
  readonly amount: number;
  /** How much of this kind there is in some resources. */
  readonly of: (resources: Resources) => number;
}

const cpuOf = ({ cpuMillis }: Resources): number => cpuMillis;
const memoryOf = ({ memoryMiB }: Resources): number => memoryMiB;
const gpusOf = ({ gpus }: Resources): number => gpus;

/** Those that are given, even as zero. */
export function dimensionsOf({ cpuMillis, memoryMiB, gpus, extra }: Partial<Resources>): Dimension[] {
  const dimensions: Dimension[] = [];
  if (cpuMillis !== undefined) dimensions.push({ name: "cpu", amount: cpuMillis, of: cpuOf });
  if (memoryMiB !== undefined) dimensions.push({ name: "memory", amount: memoryMiB, of: memoryOf });
  if (gpus !== undefined) dimensions.push({ name: "gpus", amount: gpus, of: gpusOf });
  for (const [name, amount] of Object.entries(extra ?? {})) {
    dimensions.push({ name: `extra.${name}`, amount, of: (resources) => extraAmount(resources, name) });
  }
  return dimensions;
}

/** The inverse of `dimensionsOf`. */
export function fromDimensions(dimensions: readonly Pick<Dimension, "name" | "amount">[]): Partial<Resources> {
  const named = (wanted: string): number | undefined => dimensions.find(({ name }) => name === wanted)?.amount;
  const extra = dimensions.flatMap(({ name, amount }) => (name.startsWith("extra.") ? [[name.slice(6), amount]] : []));
  return {
    cpuMillis: named("cpu"),
    memoryMiB: named("memory"),
    gpus: named("gpus"),
    extra: extra.length > 0 ? Object.fromEntries(extra) : undefined,
  };
}

/** Resources with each dimension of `resources` replaced by what `change` makes of it. */
export function mapDimensions(resources: Resources, change: (dimension: Dimension) => number): Resources {
  const changed = dimensionsOf(resources).map((dimension) => ({ name: dimension.name, amount: change(dimension) }));
  return add(NOTHING, fromDimensions(changed) as Resources);
}

export function formatDimension(name: string, amount: number): string {
  if (name === "cpu") return `${formatCpu(amount)} CPU`;
  if (name === "memory") return `${formatMemory(amount)} of memory`;
  return `${amount} ${name === "gpus" ? "GPU" : name.slice(6)}`;
}

/** The largest part that `used` is of `whole` in any dimension: the measure of dominant resource fairness. */
export function dominantShare(used: Resources, whole: Resources): number {
  const part = (amount: number, total: number): number => (total > 0 ? amount / total : 0);
  let share = Math.max(
    part(used.cpuMillis, whole.cpuMillis),
    part(used.memoryMiB, whole.memoryMiB),
    part(used.gpus, whole.gpus),
  );
  for (const name in used.extra) share = Math.max(share, part(extraAmount(used, name), extraAmount(whole, name)));
  return share;
}

/** What is missing from `room`, in the dimensions that `need` uses. */
export function shortfallOf(need: Resources, room: (dimension: Dimension) => number): Resources {
  return mapDimensions(need, (dimension) =>
    dimension.amount > 0 ? Math.max(dimension.amount - room(dimension), 0) : 0,
  );
}

/** Those of `base`, with each that `over` also has replaced by that. */
export function overlay(base: readonly Dimension[], over: readonly Dimension[]): Dimension[] {
  return [...new Map([...base, ...over].map((dimension) => [dimension.name, dimension])).values()];
}

/** How many times `need` fits in `room`. Infinity if it needs nothing. */
export function timesItFits(need: Resources, room: Resources): number {
  let times = Infinity;
  for (const { of, amount } of dimensionsOf(need))
    if (amount > 0) times = Math.min(times, Math.floor(of(room) / amount));
  return Math.max(times, 0);
}
