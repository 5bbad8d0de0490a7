/** Use of the machine and its containers over some stretch of time, packed so that a full node's fits an attachment. */
import { greaterUsage } from "../../core/node/peak.ts";
import { containerSerial } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";

export interface Figures {
  readonly machine?: Usage;
  /** Serial, CPU and memory of each container in turn. */
  readonly containers?: Uint32Array;
}

/** The peaks from `at` until the next frame. */
export interface Frame extends Required<Figures> {
  readonly at: number;
}

const SERIAL_RANGE = 2 ** 32;
export const FIGURES_PER_CONTAINER = 3;

export function frameOf(at: number, { containers = [], ...machine }: Sample): Frame {
  const figures = containers
    .slice(0, LIMITS.containersPerNode)
    .flatMap(({ id, cpuMillis, memoryMiB }) => [containerSerial(id) % SERIAL_RANGE, cpuMillis, memoryMiB]);
  return { at, machine, containers: Uint32Array.from(figures) };
}

/** Of one container, or else of the machine. */
export function usageIn({ machine, containers }: Figures, id: string | undefined): Usage | undefined {
  if (id === undefined) return machine;
  const serial = containerSerial(id) % SERIAL_RANGE;
  const at = containers?.findIndex((figure, i) => i % FIGURES_PER_CONTAINER === 0 && figure === serial) ?? -1;
  const [cpuMillis = 0, memoryMiB = 0] = containers?.subarray(at + 1, at + FIGURES_PER_CONTAINER) ?? [];
  return at < 0 ? undefined : { cpuMillis, memoryMiB };
}

/** Containers that only the earlier one has, and so have ended, come last. */
export function mergeFrames(earlier: Frame, later: Required<Figures>): Frame {
  const peaks = new Map<number, Usage>();
  for (const figures of [later.containers, earlier.containers]) {
    for (let at = 0; at < figures.length; at += FIGURES_PER_CONTAINER) {
      const [serial = 0, cpuMillis = 0, memoryMiB = 0] = figures.subarray(at, at + FIGURES_PER_CONTAINER);
      const use = { cpuMillis, memoryMiB };
      peaks.set(serial, greaterUsage(use, peaks.get(serial) ?? use));
    }
  }
  const figures = [...peaks].flatMap(([serial, { cpuMillis, memoryMiB }]) => [serial, cpuMillis, memoryMiB]);
  return {
    at: earlier.at,
    machine: greaterUsage(earlier.machine, later.machine),
    containers: Uint32Array.from(figures),
  };
}
