/** The latest word from an agent. It lives in the socket's attachment, which outlasts hibernation and costs no write. */
import { containerSerial } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";

export interface Contact {
  readonly heardAt: number;
  readonly machine?: Usage;
  /** Serial, CPU and memory of each container in turn. A full node's must fit the attachment's 16 KiB. */
  readonly containers?: Uint32Array;
}

const SERIAL_RANGE = 2 ** 32;

export function nextContact(last: Contact | undefined, heardAt: number, sample: Sample | undefined): Contact {
  if (sample === undefined) return { heardAt, machine: last?.machine, containers: last?.containers };
  const { containers = [], ...machine } = sample;
  const figures = containers
    .slice(0, LIMITS.containersPerNode)
    .flatMap(({ id, cpuMillis, memoryMiB }) => [containerSerial(id) % SERIAL_RANGE, cpuMillis, memoryMiB]);
  return { heardAt, machine, containers: Uint32Array.from(figures) };
}

export function containerUsage({ containers }: Contact, id: string): Usage | undefined {
  const serial = containerSerial(id) % SERIAL_RANGE;
  const at = containers?.findIndex((figure, i) => i % 3 === 0 && figure === serial) ?? -1;
  const [cpuMillis = 0, memoryMiB = 0] = containers?.subarray(at + 1, at + 3) ?? [];
  return at < 0 ? undefined : { cpuMillis, memoryMiB };
}
