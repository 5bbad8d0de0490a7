/**
 * How many events of each kind a cluster has ever had. The journal holds the events themselves until they are archived,
 * so the counts are written only then, and loading counts the rest again. They survive any restart and cost no row.
 */
import type { EventRecord } from "../../core/cluster/records.ts";
import { hasFailed } from "../../protocol/outcomes.ts";
import type { Event } from "../../protocol/schemas/events.ts";

/** A failure is also counted as a finish. */
export type Counted = Event["type"] | "container.failed";

/** By type, and then by the one detail that tells those of a type apart, or by "" if none does. */
export type EventCounts = Partial<Record<Counted, Record<string, number>>>;

/** An agent reports a launch that its machine cannot make, as with a full disk, as `pressure`. Nothing was evicted. */
export const MACHINE_FAULT = "machine-fault";

export function countEvent(counts: EventCounts, event: EventRecord): void {
  const { what, container } = event;
  count(counts, what.type, detailOf(event));
  if (what.type === "container.finished" && container?.outcome && hasFailed(container.outcome))
    count(counts, "container.failed", "");
}

function count(counts: EventCounts, type: Counted, detail: string): void {
  const details = counts[type];
  if (details === undefined) counts[type] = { [detail]: 1 };
  else details[detail] = (details[detail] ?? 0) + 1;
}

function detailOf({ what, container }: EventRecord): string {
  switch (what.type) {
    case "container.allocated":
      return container?.execution ?? "";
    case "container.finished": {
      const reason = container?.outcome?.reason ?? "";
      return reason === "pressure" && container?.startedAt === undefined ? MACHINE_FAULT : reason;
    }
    case "container.updated":
      return what.cause;
    case "app.finished":
      return what.state;
    default:
      return "";
  }
}
