/** An amount of everything that can be counted, in integers. Values are shared freely and never changed. */
export interface Resources {
  readonly cpuMillis: number;
  readonly memoryMiB: number;
  readonly gpus: number;
  readonly extra?: Extra;
}

type Extra = Readonly<Record<string, number>>;

export const NOTHING: Resources = { cpuMillis: 0, memoryMiB: 0, gpus: 0 };

/** What a container gets in the dimensions that its ask leaves out. */
export const DEFAULT_SIZE: Resources = { cpuMillis: 1000, memoryMiB: 1024, gpus: 0 };

/** Users choose the names, so one such as `constructor` must not find what every object inherits. */
export function extraAmount({ extra }: Resources, name: string): number {
  return extra !== undefined && Object.hasOwn(extra, name) ? (extra[name] ?? 0) : 0;
}

/** `a + times × b`. The result may be negative: a node that was shrunk has less than no room. */
export function add(a: Resources, b: Resources, times = 1): Resources {
  const sum = {
    cpuMillis: a.cpuMillis + times * b.cpuMillis,
    memoryMiB: a.memoryMiB + times * b.memoryMiB,
    gpus: a.gpus + times * b.gpus,
  };
  if (a.extra === undefined && b.extra === undefined) return sum;
  const extra = Object.keys({ ...a.extra, ...b.extra })
    .map((name) => [name, extraAmount(a, name) + times * extraAmount(b, name)] as const)
    .filter(([, amount]) => amount !== 0);
  return extra.length === 0 ? sum : { ...sum, extra: Object.fromEntries(extra) };
}

export function subtract(a: Resources, b: Resources): Resources {
  return add(a, b, -1);
}

/** Only the dimensions that `need` uses count, so a node that is over on GPUs can still take work without any. */
export function fits(need: Resources, room: Resources): boolean {
  if (need.cpuMillis > 0 && need.cpuMillis > room.cpuMillis) return false;
  if (need.memoryMiB > 0 && need.memoryMiB > room.memoryMiB) return false;
  if (need.gpus > 0 && need.gpus > room.gpus) return false;
  return need.extra === undefined || Object.entries(need.extra).every(([name, n]) => n <= extraAmount(room, name));
}

export function equal(a: Resources, b: Resources): boolean {
  return isNothing(subtract(a, b));
}

/** `base` with the given dimensions replaced. An `extra` amount of zero removes that name. */
export function withDimensions(base: Resources, given: Partial<Resources> = {}): Resources {
  return add(NOTHING, {
    cpuMillis: given.cpuMillis ?? base.cpuMillis,
    memoryMiB: given.memoryMiB ?? base.memoryMiB,
    gpus: given.gpus ?? base.gpus,
    extra: { ...base.extra, ...given.extra },
  });
}

/** `amount`, with nothing in the dimensions where it is negative. */
export function atLeastNothing({ cpuMillis, memoryMiB, gpus, extra }: Resources): Resources {
  return add(NOTHING, {
    cpuMillis: Math.max(cpuMillis, 0),
    memoryMiB: Math.max(memoryMiB, 0),
    gpus: Math.max(gpus, 0),
    extra: extra && Object.fromEntries(Object.entries(extra).filter(([, amount]) => amount > 0)),
  });
}

/** The larger of the two in each dimension. */
export function larger(a: Resources, b: Resources): Resources {
  return add(a, atLeastNothing(subtract(b, a)));
}

export function isNothing({ cpuMillis, memoryMiB, gpus, extra }: Resources): boolean {
  return cpuMillis === 0 && memoryMiB === 0 && gpus === 0 && extra === undefined;
}

/** The smaller of the two in each dimension. */
export function smaller(a: Resources, b: Resources): Resources {
  return subtract(a, atLeastNothing(subtract(a, b)));
}
