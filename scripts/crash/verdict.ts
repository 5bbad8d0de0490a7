/** Holds what the cluster says against what the processes say. */
import { isDeepStrictEqual } from "node:util";
import type { Container } from "../../src/protocol/schemas/containers.ts";
import type { Event } from "../../src/protocol/schemas/events.ts";
import type { Fault } from "./faults.ts";
import { exitCodeOf, type Run } from "./runs.ts";
import type { Batch } from "./workload.ts";

/** A batch, with what the cluster has stored of it once all is over. */
export interface Account extends Batch {
  events: Event[];
  containers: Container[];
}

export interface Evidence {
  accounts: Account[];
  /** Every application that the cluster lists. */
  apps: string[];
  runs: Run[];
  faults: Fault[];
  leftovers: string[];
}

export function violations({ accounts, apps, runs, faults, leftovers }: Evidence): string[] {
  const runsOf = Map.groupBy(runs, ({ container }) => container);
  const granted = new Set(accounts.flatMap(({ containers }) => containers.map(({ id }) => id)));
  return [
    ...apps.filter((id) => !accounts.some(({ app }) => app === id)).map((id) => `${id} was submitted twice`),
    ...runs
      .filter(({ container }) => !granted.has(container))
      .map(({ container }) => `${container} ran without a grant`),
    ...[...runsOf].filter(([, own]) => own.length > 1).map(([id]) => `${id} was started twice`),
    ...accounts.flatMap((account) => [
      ...checkIndexes(account, runsOf),
      ...checkEvents(account),
      ...checkLosses(account, faults, runsOf),
    ]),
    ...leftovers.map((what) => `${what} was left behind`),
  ];
}

/** Each index has one container that was not lost, whose process ran to its end and gave the outcome. */
function* checkIndexes({ app, count, containers }: Account, runsOf: Map<string, Run[]>): Generator<string> {
  const kept = Map.groupBy(
    containers.filter(({ outcome }) => outcome?.reason !== "node-lost"),
    ({ index }) => index,
  );
  for (const index of kept.keys()) if (index >= count) yield `${app}[${index}] was never asked for`;
  for (let index = 0; index < count; index++) {
    const [container, second] = kept.get(index) ?? [];
    const run = runsOf.get(container?.id ?? "")?.[0];
    if (second !== undefined) yield `${app}[${index}] ran twice, and no node was lost`;
    if (!run?.hasEnded || run.app !== app || run.index !== index) yield `${app}[${index}] was lost`;
    else if (container?.outcome?.reason !== "exited" || container.outcome.exitCode !== exitCodeOf(index))
      yield `${app}[${index}] has a false outcome: ${container?.outcome?.message}`;
  }
}

function* checkEvents({ app, heard, events, containers }: Account): Generator<string> {
  const finals = Map.groupBy(
    events.flatMap((event) => (event.type === "container.finished" ? event.container.id : [])),
    (id) => id,
  );
  for (const { id } of containers) {
    const count = finals.get(id)?.length ?? 0;
    if (count !== 1) yield `${id} has ${count} final events`;
  }
  if (events.findIndex(({ type }) => type === "app.finished") !== events.length - 1)
    yield `${app} does not end with its one final event`;
  const differs = heard.findIndex((event, at) => !isDeepStrictEqual(event, events[at]));
  if (differs >= 0) yield `event ${differs + 1} of ${app} is not stored as it was announced`;
}

/** A container may be lost only with its node, which an event has then declared, or with a keeper that was killed. Then its process must be gone before its index runs again. */
function* checkLosses({ events }: Account, faults: Fault[], runsOf: Map<string, Run[]>): Generator<string> {
  const declared = new Set(
    events.flatMap((event) =>
      event.type === "node.changed" && event.state === "lost" ? `${event.node} ${event.at}` : [],
    ),
  );
  for (const event of events) {
    if (event.type !== "container.finished" || event.container.outcome?.reason !== "node-lost") continue;
    const { id, node, allocatedAt, outcome } = event.container;
    const outlivedKeeper = faults.some(
      (fault) => fault.kind === "kill keeper" && fault.node === node && allocatedAt <= fault.at && fault.at <= event.at,
    );
    if (declared.has(`${node} ${event.at}`)) continue;
    if (!outlivedKeeper) yield `${id} was given up for no cause: ${outcome.message}`;
    if (runsOf.get(id)?.some(({ overlapped }) => overlapped)) yield `${id} still ran beside its rerun`;
  }
}
