/** `--time` and `--on-expiry`, and the lease that they describe. */
import type { Command } from "commander";
import type { Lease } from "../client/index.ts";
import { type Parsed, parseDuration } from "../protocol/units.ts";
import { amount, choice } from "./flags.ts";

export interface LeaseFlags {
  time?: number | "forever";
  onExpiry?: Exclude<Lease, "forever">["onExpiry"];
}

export function addLeaseFlags(command: Command, meaning: string): Command {
  return command
    .option("--time <duration>", `${meaning}: such as 90s, 1h30m or 01:30:00, or forever`, time)
    .addOption(choice("--on-expiry <action>", "`demote` lets it run on as opportunistic", ["stop", "demote"]));
}

function time(text: string): LeaseFlags["time"] {
  return isForever(text) ? "forever" : amount(parseLeaseLength)(text);
}

export function isForever(text: string): boolean {
  return text.trim().toLowerCase() === "forever";
}

export function parseLeaseLength(text: string): Parsed {
  const parsed = parseDuration(text);
  // To Slurm, a time of 0 is no limit.
  return parsed.value === 0 ? { error: "a lease of no time would end at once: give a longer one, or forever" } : parsed;
}

export function leaseOf({ time, onExpiry }: LeaseFlags): Lease | undefined {
  if (typeof time === "number") return { durationMs: time, onExpiry };
  if (onExpiry !== undefined) throw new Error("--on-expiry goes with a --time that ends, such as --time 10m.");
  return time;
}
