/** What `heddle run` says of its job: only what is out of the ordinary, so one that goes well prints just its output. */
import { type App, type Container, type Event, isBlameless, succeeded } from "../../client/index.ts";
import {
  ACTIONS_DONE,
  describeEnd,
  describeEvent,
  describeOutcome,
  describeResult,
  nameContainer,
} from "../../client/wording/index.ts";
import { formatDuration } from "../../protocol/units.ts";

const UPDATES_DONE = {
  promotion: "is promoted, and runs on as",
  eviction: "is demoted to make way, and runs on as",
  lease: "is past its lease, and runs on as",
  operator: "is now",
  master: "is now",
} as const;

export function progress(app: App, event: Event): string | undefined {
  if (event.type === "node.changed") return `Node ${event.node} is ${event.state}.`;
  if (event.type === "app.finished") {
    const isAlreadySaid = event.state === "failed" && app.asks[0]?.count === 1;
    return event.state === "succeeded" || isAlreadySaid ? undefined : describeEnd({ ...event, id: app.id });
  }
  if (event.type === "ask.expired") return `Ask ${describeEvent(event)}.`;
  if (event.type === "request.rejected") return undefined;
  const { container } = event;
  const name = nameContainer(container);
  switch (event.type) {
    case "container.allocated":
      return (
        container.replaces && `${name} on ${container.node} takes over from ${container.replaces}, from the beginning.`
      );
    case "container.preempting": {
      const left = formatDuration(Math.max(event.deadlineAt - event.at, 0));
      return `${name} is being ${event.reason}: it will be ${ACTIONS_DONE[event.action]} within ${left}, unless it is spared.`;
    }
    case "container.expiring":
      return `${describeEvent(event)}. Extend it with \`heddle renew ${container.id} --time DURATION\`.`;
    case "container.spared":
      return `${name} is spared, and runs on.`;
    case "container.paused":
      return `${name} is paused, and resumes when ${container.node} has room.`;
    case "container.resumed":
      return `${name} has resumed.`;
    case "container.updated":
      return `${name} ${UPDATES_DONE[event.cause]} ${describeResult(event)}.`;
    case "container.finished":
      return describeFinish(container);
    default:
      return undefined;
  }
}

function describeFinish(container: Container): string | undefined {
  const { outcome, replaces } = container;
  if (outcome === undefined || succeeded(outcome)) return undefined;
  if (replaces !== undefined) return `${nameContainer(container)} does not take over: ${outcome.message}.`;
  if (outcome.reason === "cancelled") return undefined;
  if (outcome.reason === "lease-expired")
    return `${nameContainer(container)}: ${describeOutcome(outcome)}. Ask for longer with --time.`;
  // One that was relocated has its replacement already.
  const isRequeued = isBlameless(outcome) && outcome.reason !== "relocated";
  const sequel = isRequeued ? ". It is requeued, and spends no retry." : "";
  return `${nameContainer(container)}: ${describeOutcome(outcome)}${sequel}`;
}
