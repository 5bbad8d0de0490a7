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
import { hasFailed } from "../../protocol/outcomes.ts";
import { formatDuration } from "../../protocol/units.ts";
import { note } from "../terminal.ts";

const UPDATES_DONE = {
  promotion: "is promoted, and runs on as",
  eviction: "is demoted to make way, and runs on as",
  lease: "is past its lease, and runs on as",
  operator: "is now",
  master: "is now",
} as const;

/** An array whose every index fails would otherwise bury its own output. */
const FAILURES_TOLD = 20;

/** Tells each event that is news, but only the first of many failures. */
export function narrator(app: App): (event: Event) => void {
  const isArray = (app.asks[0]?.count ?? 0) > 1;
  let failures = 0;
  return (event) => {
    const outcome = event.type === "container.finished" ? event.container.outcome : undefined;
    if (isArray && outcome !== undefined && hasFailed(outcome) && ++failures > FAILURES_TOLD) {
      if (failures === FAILURES_TOLD + 1) note(`More are failing. \`heddle status ${app.id}\` lists them.`);
      return;
    }
    const news = progress(app, event);
    if (news !== undefined) note(news);
    if (isArray && event.type === "app.finished" && failures > 0) noteFailures({ id: app.id, state: event.state });
  };
}

export function noteFailures({ id, state }: Pick<App, "id" | "state">): void {
  if (state === "failed") note(`See what failed with \`heddle status ${id}\`.`);
}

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
      return describeFinish(container, app);
    default:
      return undefined;
  }
}

function describeFinish(container: Container, app: App): string | undefined {
  const { outcome, replaces } = container;
  if (outcome === undefined || succeeded(outcome)) return undefined;
  if (replaces !== undefined) return `${nameContainer(container)} does not take over: ${outcome.message}.`;
  if (outcome.reason === "cancelled") return undefined;
  if (outcome.reason === "lease-expired")
    return `${nameContainer(container)}: ${describeOutcome(outcome)}. Ask for longer with --time.`;
  if (outcome.reason === "launch-failed" && /[\s|;]/.test(app.asks[0]?.command?.[0] ?? ""))
    return `${nameContainer(container)}: ${describeOutcome(outcome)}. No shell reads a command: write -- sh -c '…' for one.`;
  // One that was relocated has its replacement already.
  const isRequeued = isBlameless(outcome) && outcome.reason !== "relocated";
  const sequel = isRequeued ? ". It is requeued, and spends no retry." : "";
  return `${nameContainer(container)}: ${describeOutcome(outcome)}${sequel}`;
}
