import type { JSX } from "preact";
import { formatCount } from "../../measures.ts";
import { Meter } from "../../parts/meter.tsx";

export const PROGRESS_KEYS = { succeeded: "Succeeded", failed: "Failed", live: "Live" };

/** How far an application, or one ask, has come. */
export function Progress({
  countOf,
}: {
  countOf(field: "count" | "succeeded" | "failed" | "live"): number;
}): JSX.Element | null {
  const [count, succeeded, failed] = [countOf("count"), countOf("succeeded"), countOf("failed")];
  if (count === 0) return null;
  const text = `${formatCount(succeeded)} of ${formatCount(count)}${failed > 0 ? `, ${formatCount(failed)} failed` : ""}`;
  return <Meter whole={count} parts={{ succeeded, failed, live: countOf("live") }} text={text} />;
}
