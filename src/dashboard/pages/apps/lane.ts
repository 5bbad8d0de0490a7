/** What the timeline draws for one container, worked out from its events. */
import type { Container, Event, Resources } from "../../../client/index.ts";
import { describeEvent } from "../../../client/wording/index.ts";
import { isBlameless } from "../../../protocol/outcomes.ts";
import { equal } from "../../../protocol/resources.ts";

/** A time through which its terms stayed the same. */
interface Stretch {
  readonly fromAt: number;
  readonly untilAt: number;
  readonly kind: Container["execution"] | "idle";
  /** Its size against the largest that it ever had, from 0 to 1. */
  readonly thickness: number;
}

interface Mark {
  readonly at: number;
  readonly kind: "resized" | "promoted" | "demoted" | "evicted";
  readonly text: string;
}

export interface Lane {
  readonly stretches: Stretch[];
  readonly marks: Mark[];
}

export type ContainerEvent = Extract<Event, { container: Container }>;

/** `events` are its own. If the first are no longer kept, the earliest terms known stand in for those before. */
export function laneOf(container: Container, events: readonly ContainerEvent[], now: number): Lane {
  const first = events[0]?.container ?? container;
  const moments = [{ at: container.allocatedAt, container: first }, ...events];
  const largest = (key: keyof Omit<Resources, "extra">): number =>
    Math.max(...moments.map((moment) => moment.container.resources[key]));
  const [cpu, memory] = [largest("cpuMillis"), largest("memoryMiB")];

  const starts = moments
    .map(
      ({ at, container: { state, execution, resources } }): Omit<Stretch, "untilAt"> => ({
        fromAt: at,
        kind: state === "allocated" || state === "paused" ? "idle" : execution,
        thickness: (resources.cpuMillis / cpu + resources.memoryMiB / memory) / 2,
      }),
    )
    .filter(({ kind, thickness }, i, all) => kind !== all[i - 1]?.kind || thickness !== all[i - 1]?.thickness);
  const stretches = starts.map((start, i) => ({
    ...start,
    untilAt: starts[i + 1]?.fromAt ?? Math.max(container.finishedAt ?? now, start.fromAt),
  }));
  const marks = events.flatMap((event, i): Mark[] => {
    const kind = markOf(event, events[i - 1]?.container);
    return kind === undefined ? [] : [{ at: event.at, kind, text: describeEvent(event) }];
  });
  return { stretches, marks };
}

function markOf(event: ContainerEvent, before: Container | undefined): Mark["kind"] | undefined {
  const { execution, resources, outcome } = event.container;
  if (event.type === "container.finished") return outcome && isBlameless(outcome) ? "evicted" : undefined;
  if (event.type !== "container.updated" || before === undefined) return undefined;
  if (execution !== before.execution) return execution === "guaranteed" ? "promoted" : "demoted";
  return equal(resources, before.resources) ? undefined : "resized";
}
