import type { Command } from "commander";
import type { Resources } from "../client/index.ts";
import { NO_CPU, NO_MEMORY, type Parsed, parseCpu, parseMemory } from "../protocol/units.ts";
import { amount, counts, wholeNumber } from "./flags.ts";

export interface ResourceFlags {
  cpu?: number;
  memory?: number;
  gpus?: number;
  extra?: Record<string, number>;
}

export function addResourceFlags(command: Command, defaults: Record<"cpu" | "memory" | "gpus", string>): Command {
  return command
    .option("--cpu <amount>", `such as 2, 0.5 or 500m (default: ${defaults.cpu})`, amount(parseCpu))
    .option("--memory <amount>", `such as 512Mi or 4G (default: ${defaults.memory})`, amount(parseSomeMemory))
    .option("--gpus <count>", `whole GPUs (default: ${defaults.gpus})`, wholeNumber())
    .option("--extra <name=count>", "another countable resource, such as licence=2; repeatable", counts);
}

function refusingZero(parse: (text: string) => Parsed, error: string): (text: string) => Parsed {
  return (text) => {
    const parsed = parse(text);
    return parsed.value === 0 ? { error } : parsed;
  };
}

export const parseSomeCpu = refusingZero(parseCpu, NO_CPU);
export const parseSomeMemory = refusingZero(parseMemory, NO_MEMORY);

/** Only the dimensions that were given. */
export function resourcesOf({ cpu, memory, gpus, extra }: ResourceFlags): Partial<Resources> {
  const all = { cpuMillis: cpu, memoryMiB: memory, gpus, extra };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}
