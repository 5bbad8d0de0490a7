/** What the timeline draws for one container, worked out from its events. */
import type { Container, Event, Resources } from "../../../client/index.ts";
import { describeEvent, describeOutcome, nameContainer } from "../../../client/wording/index.ts";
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
  readonly kind: "resized" | "promoted" | "demoted" | "paused" | "evicted";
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
  const marks = events.flatMap((event, i) =>
    changesIn(event, events[i - 1]?.container).map(
      (kind): Mark => ({ at: event.at, kind, text: describeEvent(event) }),
    ),
  );
  // This is known even when its event is no longer kept.
  const { outcome, finishedAt } = container;
  if (outcome !== undefined && finishedAt !== undefined && isBlameless(outcome))
    marks.push({ at: finishedAt, kind: "evicted", text: `${nameContainer(container)} ${describeOutcome(outcome)}` });
  return { stretches, marks };
}

function changesIn(
  { type, container: { execution, resources } }: ContainerEvent,
  before: Container | undefined,
): Mark["kind"][] {
  if (type === "container.paused") return ["paused"];
  if (type !== "container.updated" || before === undefined) return [];
  const changes: Mark["kind"][] = equal(resources, before.resources) ? [] : ["resized"];
  if (execution !== before.execution) changes.push(execution === "guaranteed" ? "promoted" : "demoted");
  return changes;
}
