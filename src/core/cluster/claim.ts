/** The search for where one bid can be given room most cheaply. It plans; it changes nothing. */
import { shortfallOf } from "../../protocol/dimensions.ts";
import { add, isNothing, larger, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import { type Price, priceOf } from "../eviction/planner.ts";
import { compare } from "../structures/fit-tree.ts";
import { ruleAgainst } from "./filters.ts";
import { queuesAgainst, type Standing } from "./grounds.ts";
import { roomToCome, useToCome } from "./holds.ts";
import { candidateNodes } from "./placement.ts";
import { leavesOf } from "./queue-tree.ts";
import type { Container } from "./records.ts";
import { isReady } from "./room.ts";
import { appOf, type Bid, type Cluster, containersOf, type Node, nodeOf, present, type Queue } from "./state.ts";
import { chooseVictims, claimOn, type Victim } from "./victims.ts";

/** Once nodes with this many containers in all would do, the cheapest of them is taken and the search goes no further. */
const SHORTLIST_CONTAINERS = 8192;
/** When a queue's `max` is in the way, its victims are chosen from this many of its newest containers. */
const LIMIT_CANDIDATES = 256;

export interface Plan {
  readonly node: Node;
  readonly victims: readonly Victim[];
  readonly shortfall: Resources;
  readonly price: Price;
}

export class Claim {
  readonly #cluster: Cluster;
  readonly #bid: Bid;
  #unseen: Iterator<Node> | undefined;
  /** Nodes that would do, with what they cost when last planned, dearest first. */
  readonly #shortlist: { node: Node; price: Price }[] = [];

  constructor(cluster: Cluster, bid: Bid) {
    this.#cluster = cluster;
    this.#bid = bid;
  }

  /** For the next container. Nothing unless the whole of it can be placed. */
  plan(standings: readonly Standing[]): Plan | undefined {
    const forLimits = this.#victimsForLimits(standings);
    if (forLimits === undefined) return undefined;
    // Those may well leave enough room on one of their own nodes.
    for (const { container } of forLimits.victims) {
      const plan = this.#planOn(nodeOf(this.#cluster, container), standings, forLimits);
      if (plan?.victims.length === forLimits.victims.length) return plan;
    }
    while (this.#shortlist.length > 0 || this.#extendShortlist(standings, forLimits)) {
      const cheapest = present(this.#shortlist.pop());
      const plan = this.#planOn(cheapest.node, standings, forLimits);
      if (plan === undefined) continue;
      const rival = this.#shortlist.at(-1);
      if (rival !== undefined && compare(plan.price, rival.price) > 0) {
        this.#list(plan);
        continue;
      }
      // Its victims may free more than this container needs, which would make the next one here free.
      this.#shortlist.push({ node: plan.node, price: priceOf([]) });
      return plan;
    }
    return undefined;
  }

  #extendShortlist(standings: readonly Standing[], forLimits: Pick<Plan, "victims" | "shortfall">): boolean {
    this.#unseen ??= candidateNodes(this.#cluster, this.#bid);
    for (let listed = 0; listed < SHORTLIST_CONTAINERS; ) {
      const { done, value: node } = this.#unseen.next();
      if (done) break;
      const plan = this.#planOn(node, standings, forLimits);
      if (plan === undefined) continue;
      this.#list(plan);
      listed += node.containers.size + 1;
    }
    return this.#shortlist.length > 0;
  }

  #list({ node, price }: Plan): void {
    const at = this.#shortlist.findLastIndex((other) => compare(other.price, price) > 0);
    this.#shortlist.splice(at + 1, 0, { node, price });
  }

  #planOn(
    node: Node,
    standings: readonly Standing[],
    forLimits: Pick<Plan, "victims" | "shortfall">,
  ): Plan | undefined {
    const cluster = this.#cluster;
    cluster.spell.looks += 1;
    if (ruleAgainst(cluster, node, this.#bid) !== undefined) return undefined;
    const here = forLimits.victims.filter(({ container }) => container.host.id === node.record.id);
    const room = here.reduce((sum, { frees }) => add(sum, frees), roomToCome(node));
    const shortfall = shortfallOf(this.#bid.need, ({ of }) => of(room));
    if (isNothing(shortfall)) return { node, ...forLimits, price: priceOf(forLimits.victims) };
    cluster.spell.looks += node.containers.size;
    const chosen = chooseVictims(
      cluster,
      standings,
      shortfall,
      containersOf(cluster, node),
      forLimits.victims,
      this.#bid.need,
    );
    const victims = chosen && [...forLimits.victims, ...chosen];
    return victims && { node, victims, shortfall, price: priceOf(victims) };
  }

  /** A queue above the ask's may be at its `max`. Then some of its other work has to go, wherever that runs. */
  #victimsForLimits(standings: readonly Standing[]): Pick<Plan, "victims" | "shortfall"> | undefined {
    const {
      ask: { app },
      need,
    } = this.#bid;
    const victims: Victim[] = [];
    let largest = NOTHING;
    for (const queue of app.queue.lineage) {
      const used = victims.reduce((sum, { frees }) => subtract(sum, frees), useToCome(queue));
      const shortfall = shortfallOf(
        need,
        ({ name, of }) => (queue.max.guaranteed.find((max) => max.name === name)?.amount ?? Infinity) - of(used),
      );
      if (isNothing(shortfall)) continue;
      const inside = standings.filter((standing) => standing.queue.lineage.indexOf(queue) > 0);
      const chosen = chooseVictims(this.#cluster, inside, shortfall, this.#newestIn(queue, inside), victims, NOTHING);
      if (chosen === undefined) return undefined;
      victims.push(...chosen);
      largest = larger(largest, shortfall);
    }
    return { victims, shortfall: largest };
  }

  #newestIn(queue: Queue, standings: readonly Standing[]): Container[] {
    const cluster = this.#cluster;
    const ids = leavesOf(queue)
      .filter((leaf) => standings.some((standing) => queuesAgainst(standing, leaf) !== undefined))
      .flatMap(({ apps }) => [...apps].flatMap(({ containers }) => [...containers]));
    cluster.spell.looks += ids.length / 10 + LIMIT_CANDIDATES;
    return Iterator.from(Float64Array.from(ids).sort().reverse())
      .map((id) => present(cluster.containers.get(id)))
      .filter(
        (container) =>
          container.execution === "guaranteed" && container.notice === undefined && isReady(nodeOf(cluster, container)),
      )
      .filter(
        (container) => claimOn(cluster, standings, appOf(cluster, container).queue, container.resources) !== undefined,
      )
      .take(LIMIT_CANDIDATES)
      .toArray();
  }
}
