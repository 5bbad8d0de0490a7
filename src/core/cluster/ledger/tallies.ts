/** Where an ask's containers are, for the rules that place one container by where the others went. */
import { unblockAsk } from "../scheduling/pools.ts";
import { type App, type Ask, type Cluster, containersOf, type Node, nodeOf, type Tally } from "../state.ts";

/** In `spread` and `same`, this stands for the node itself and not for a label. */
export const NODE = "node";

/** Nothing if the node lacks the label. */
export function valueOn({ record: { name, labels } }: Node, by: string): string | undefined {
  if (by === NODE) return name;
  return Object.hasOwn(labels, by) ? labels[by] : undefined;
}

/** Counted once when a rule first asks, and kept up to date from then on. */
export function tallyOf(cluster: Cluster, ask: Ask, by: string): Tally {
  ask.tallies ??= new Map();
  let tally = ask.tallies.get(by);
  if (tally === undefined) {
    tally = new Map();
    ask.tallies.set(by, tally);
    const containers =
      ask.live === 0 ? [] : containersOf(cluster, ask.app).filter((container) => container.ask === ask.record.name);
    for (const container of containers) count(tally, valueOn(nodeOf(cluster, container), by), "live", 1);
    for (const { node } of ask.bids.flatMap(({ holds }) => [...(holds ?? [])]))
      count(tally, valueOn(node, by), "held", 1);
  }
  return tally;
}

/** A container or a hold of the ask has come or gone. That can make a node possible without giving it any room. */
export function recount(cluster: Cluster, ask: Ask, node: Node, what: "live" | "held", sign: 1 | -1): void {
  for (const [by, tally] of ask.tallies ?? []) count(tally, valueOn(node, by), what, sign);
  if (sign < 0 && ask.tallies !== undefined) unblockAsk(cluster, ask);
  if (sign > 0 && ask.app.referrers !== undefined)
    for (const referrer of referrersOf(ask)) unblockAsk(cluster, referrer);
}

/** The asks whose `near` or `apartFrom` names this one. */
export function referrersOf({ app, record }: Ask): Iterable<Ask> {
  return app.referrers?.get(record.name) ?? [];
}

export function setReferences(app: App, ask: Ask, isReferring: boolean): void {
  const { near, apartFrom } = ask.record.terms.placement ?? {};
  for (const name of [near, apartFrom]) {
    if (name === undefined) continue;
    app.referrers ??= new Map();
    const referrers = app.referrers.get(name) ?? new Set();
    app.referrers.set(name, referrers);
    if (isReferring) referrers.add(ask);
    else referrers.delete(ask);
  }
}

function count(tally: Tally, value: string | undefined, what: "live" | "held", sign: 1 | -1): void {
  if (value === undefined) return;
  const counts = tally.get(value) ?? { live: 0, held: 0 };
  counts[what] += sign;
  if (counts.live + counts.held === 0) tally.delete(value);
  else tally.set(value, counts);
}
