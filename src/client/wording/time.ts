/** Instants as distances from now. */
import { formatDuration } from "../../protocol/units.ts";

export function ago(at: number | undefined): string | undefined {
  return at === undefined ? undefined : `${formatDuration(Math.max(1000, Date.now() - at))} ago`;
}

export function timeLeft(untilAt: number): string {
  return formatDuration(Math.max(untilAt - Date.now(), 0));
}

/** Such as `in 5m`, or `now` once the time has come. */
export function due(at: number | undefined): string | undefined {
  return at === undefined ? undefined : at > Date.now() ? `in ${timeLeft(at)}` : "now";
}
