import { formatDuration } from "../../protocol/units.ts";
import type { Event } from "../index.ts";
import { counted } from "./amounts.ts";
import { describeLease, describeOutcome, describeTerms, nameContainer } from "./work.ts";

export const ACTIONS_DONE = { stop: "stopped", pause: "paused", demote: "demoted" } as const;

/** What an update has made of its container. */
export function describeResult({
  container,
  update: { lease },
}: Extract<Event, { type: "container.updated" }>): string {
  return `${describeTerms(container)}${lease === undefined ? "" : `, its lease renewed (${describeLease(lease)})`}`;
}

/** What an event says besides its type. */
export function describeEvent(event: Event): string {
  switch (event.type) {
    case "container.allocated": {
      const { node, leaseEndsAt, allocatedAt, forever } = event.container;
      const length = forever ? "forever" : leaseEndsAt && `for ${formatDuration(leaseEndsAt - allocatedAt)}`;
      return `${nameContainer(event.container)} on ${node}${length ? `, ${length}` : ""}`;
    }
    case "container.started":
    case "container.paused":
    case "container.resumed":
    case "container.spared":
      return `${nameContainer(event.container)} on ${event.container.node}`;
    case "container.expiring":
      return `${nameContainer(event.container)} has ${formatDuration(Math.max((event.container.leaseEndsAt ?? 0) - event.at, 0))} left of its lease`;
    case "ask.expired":
      return `${event.ask} gave up on ${counted(event.waiting, "container")}: ${event.message}`;
    case "container.finished":
      return `${nameContainer(event.container)} ${event.container.outcome && describeOutcome(event.container.outcome)}`;
    case "container.preempting":
      return `${nameContainer(event.container)} is to be ${ACTIONS_DONE[event.action]} within ${formatDuration(event.deadlineAt - event.at)}: ${event.reason}`;
    case "container.updated":
      return `${nameContainer(event.container)} is ${describeResult(event)} (${event.cause})`;
    case "update.denied":
      return `${nameContainer(event.container)} ${event.code}: ${event.message}`;
    case "update.cancelled":
      return `${nameContainer(event.container)} ${event.code}`;
    case "request.rejected":
      return `${event.item} ${event.code}: ${event.message}`;
    case "node.changed":
      return `${event.node} is ${event.state}`;
    case "app.finished":
      return event.message ? `${event.state}: ${event.message}` : event.state;
  }
}
