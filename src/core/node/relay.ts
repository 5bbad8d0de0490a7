/** Which forecasts are worth passing on. A node's object keeps only a few numbers about the last, however many it lists. */
import { NOTHING } from "../../protocol/resources.ts";
import type { Forecast } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { totalOf } from "./forecast.ts";

export interface Gist {
  /** A digest of the ids of the warm containers. */
  readonly warm: number;
  readonly total: Usage;
  readonly lendsMemory: boolean;
}

export interface Relay {
  /** When the agent last sent a forecast. */
  readonly forecastAt?: number;
  /** What the coordinator has. `null` if it has none, and absent if that is not known. */
  readonly acknowledged?: Gist | null;
}

export interface RelayPolicy {
  /** Absent until the coordinator has answered. */
  readonly deadBand?: Usage;
  readonly unreachableAfterMs: number;
}

/**
 * For each message from the agent. If `report` is not undefined it must go to the coordinator, and `gistOf(report)`
 * is `acknowledged` once that has answered. Until then nothing is, as a call that fails may still have had its effect.
 */
export function relayForecast(
  last: Relay,
  forecast: Forecast | undefined,
  now: number,
  { deadBand = NOTHING, unreachableAfterMs }: RelayPolicy,
): { relay: Relay; report?: Forecast | null } {
  const { acknowledged } = last;
  const forecastAt = forecast === undefined ? last.forecastAt : now;
  const isDue =
    forecast === undefined
      ? acknowledged !== null && now - (forecastAt ?? -Infinity) >= unreachableAfterMs
      : !acknowledged || hasMoved(acknowledged, forecast, deadBand);
  return isDue ? { relay: { forecastAt }, report: forecast ?? null } : { relay: { forecastAt, acknowledged } };
}

export function gistOf(forecast: Forecast | null): Gist | null {
  return forecast && { warm: digestOf(forecast), total: totalOf(forecast), lendsMemory: forecast.lendsMemory };
}

function hasMoved({ warm, total, lendsMemory }: Gist, forecast: Forecast, deadBand: Usage): boolean {
  const { cpuMillis, memoryMiB } = totalOf(forecast);
  return (
    warm !== digestOf(forecast) ||
    lendsMemory !== forecast.lendsMemory ||
    Math.abs(cpuMillis - total.cpuMillis) > deadBand.cpuMillis ||
    Math.abs(memoryMiB - total.memoryMiB) > deadBand.memoryMiB
  );
}

/** FNV-1a. It must be synchronous, which the platform's hashes are not. */
function digestOf({ containers }: Forecast): number {
  const ids = containers.map(({ id }) => id).sort();
  let digest = 0x811c9dc5;
  for (const byte of new TextEncoder().encode(ids.join())) digest = Math.imul(digest ^ byte, 0x01000193);
  return digest;
}
