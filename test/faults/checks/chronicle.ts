/** One application's committed events, each checked against those before it. */
import { countsAsOpportunistic } from "../../../src/core/cluster/ledger/account.ts";
import type { Container, EventRecord } from "../../../src/core/cluster/records.ts";
import { MASTER_ASK } from "../../../src/protocol/ids.ts";
import { isBlameless, succeeded } from "../../../src/protocol/outcomes.ts";
import type { App } from "../../../src/protocol/schemas/apps.ts";
import type { Update } from "../../../src/protocol/schemas/updates.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";
import { FOREIGN_REF } from "./causes.ts";
import { PROMISES } from "./promises.ts";

export class Chronicle {
  readonly id: number;
  readonly name: string;
  readonly tenant: string;
  /** The cursor of each is its position, from 1. */
  readonly events: EventRecord[] = [];
  /** Containers that were on a node when the application was told that it is lost. */
  readonly lost = new Set<number>();
  /** The names of those asks. */
  readonly gangs = new Set<string>();
  final: App | undefined;
  readonly #live = new Map<number, Container>();
  readonly #endedUpdates = new Set<string | number>();
  #hasCauseToFail = false;

  constructor(id: number, name: string, tenant: string) {
    this.id = id;
    this.name = name;
    this.tenant = tenant;
  }

  add(cursor: number, event: EventRecord, before: Container | undefined): void {
    const { what, container } = event;
    if (this.events.at(-1)?.what.type === "app.finished")
      run.violate(PROMISES.once, `app-${this.id} went on after its end`);
    if (this.events.push(event) !== cursor)
      run.violate(PROMISES.durable, `event ${this.events.length} of app-${this.id} has the cursor ${cursor}`);
    run.count(what.type);
    if (what.type === "node.changed" && what.state === "lost")
      for (const { id, host } of this.#live.values()) if (host.name === what.node) this.lost.add(id);
    if (what.type === "app.finished" && this.#live.size > 0)
      run.violate(PROMISES.once, `c-${[...this.#live.keys()]} had no final event`);
    if (what.type === "ask.expired") this.#hasCauseToFail = true;
    if ("update" in what) this.#onUpdateEnded(what.update);
    if (container !== undefined) this.#onContainer(event, container, before);
  }

  /** A job's verdict must follow from what its processes did. */
  close(app: App): void {
    this.final = app;
    run.count(`${app.kind} application ${app.state}`);
    if (app.kind !== "job") return;
    const mayFail = this.#hasCauseToFail || app.asks.some(({ requeue }) => requeue === false);
    if (app.state === "failed" && !mayFail)
      run.violate(PROMISES.durable, `${app.id} failed, though none of its work did: ${app.message}`);
    for (const { name, count } of app.state === "succeeded" ? app.asks : []) {
      for (let index = 0; index < count; index++)
        if (!world.witness.hasSucceeded(`${app.id}/${name}/${index}`))
          run.violate(PROMISES.durable, `${app.id} succeeded, though index ${index} of ${name} never did`);
    }
  }

  #onUpdateEnded({ id, ref }: Update): void {
    const key = ref ?? id;
    if (ref === FOREIGN_REF) run.violate(PROMISES.isolation, `another tenant updated a container of app-${this.id}`);
    if (this.#endedUpdates.has(key)) run.violate(PROMISES.once, `update ${key} ended twice`);
    this.#endedUpdates.add(key);
  }

  #onContainer({ what }: EventRecord, container: Container, before: Container | undefined): void {
    const { id, ask, outcome, notice } = container;
    if ((what.type === "container.allocated") !== (before === undefined) || before?.state === "finished")
      run.violate(PROMISES.once, `c-${id} had ${what.type} when it was ${before?.state ?? "unknown"}`);
    if (what.type === "container.started" && before?.startedAt !== undefined)
      run.violate(PROMISES.once, `c-${id} started twice`);
    if (what.type === "container.preempting" && what.reason === "preempted" && notice?.ground === undefined) {
      // A gang falls as one, so it is guaranteed only if every member is.
      const mates = this.gangs.has(ask) ? [...this.#live.values()].filter((other) => other.ask === ask) : [];
      if (![container, ...mates].some(countsAsOpportunistic))
        run.violate(PROMISES.guarantee, `c-${id} is being preempted, and no queue has a claim`);
    }
    for (const feature of featuresOf(what, container, before)) run.count(feature);
    if (outcome === undefined) {
      this.#live.set(id, container);
      return;
    }
    this.#live.delete(id);
    this.#hasCauseToFail ||= !succeeded(outcome) && !isBlameless(outcome);
    // No simulated program fails to start, so the agent must have found the room taken.
    if (outcome.reason === "launch-failed") run.violate(PROMISES.guarantee, `c-${id} was refused: ${outcome.message}`);
  }
}

function* featuresOf(
  what: EventRecord["what"],
  container: Container,
  before: Container | undefined,
): Generator<string> {
  if (what.type === "container.finished") yield `outcome ${container.outcome?.reason}`;
  if (what.type === "container.preempting" && container.notice?.ground !== undefined) yield "reclaim";
  if (what.type === "container.allocated") {
    if (container.execution === "opportunistic") yield "opportunistic grant";
    if (container.withheld !== undefined) yield "borrower displaced";
    if (container.failures > 0) yield "retry";
    if (container.ask === MASTER_ASK) yield "master launched";
  }
  if (what.type !== "container.updated") return;
  if (what.update.lease !== undefined) yield "renewal";
  if (before?.resources.cpuMillis !== container.resources.cpuMillis) yield "resize";
  if (before?.execution !== container.execution) yield container.execution === "guaranteed" ? "promotion" : "demotion";
}
