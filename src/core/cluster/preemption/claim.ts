/** The search for where one bid can be given room most cheaply. It plans; it changes nothing. */
import { shortfallOf } from "../../../protocol/dimensions.ts";
import { add, fits, isNothing, larger, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import { type Price, priceOf } from "../../eviction/planner.ts";
import { compare } from "../../structures/fit-tree.ts";
import { isReady } from "../ledger/room.ts";
import type { Container } from "../records.ts";
import { expiryOf } from "../scheduling/bids.ts";
import { ruleAgainst } from "../scheduling/filters.ts";
import { candidateNodes } from "../scheduling/placement.ts";
import { leavesOf } from "../scheduling/queue-tree.ts";
import { type Bid, type Cluster, containersOf, type Node, nodeOf, type Queue } from "../state.ts";
import { queuesAgainst, type Standing } from "./grounds.ts";
import { roomToCome, useToCome } from "./holds.ts";
import { chooseVictims, claimOn, type Demand, GangFindings, type Victim } from "./victims.ts";

/** Once nodes with this many containers in all would do, the cheapest of them is taken and the search goes no further. */
const SHORTLIST_CONTAINERS = 8192;
/** When a queue's `max` is in the way, its victims are chosen from at least this many of its newest containers. */
const LIMIT_CANDIDATES = 32;

export interface Plan {
  readonly node: Node;
  readonly victims: readonly Victim[];
  readonly shortfall: Resources;
  readonly price: Price;
}

type Cleared = Pick<Plan, "victims" | "shortfall">;

export class Claim {
  readonly bid: Bid;
  readonly #cluster: Cluster;
  #unseen: Iterator<Node> | undefined;
  /** Nodes that would do, with what they cost when last planned, dearest first. */
  readonly #shortlist: { node: Node; price: Price }[] = [];
  /** How many containers the nodes on a shortlist that is still being drawn up have. */
  #listed: number | undefined = 0;
  /** For each queue whose `max` is in the way: the containers of its other leaves, newest last. */
  readonly #newest = new Map<Queue, number[]>();
  #gangs = new GangFindings();

  constructor(cluster: Cluster, bid: Bid) {
    this.#cluster = cluster;
    this.bid = bid;
  }

  /** For the next container. Nothing unless the whole of it can be placed. Past `mostLooks`, it is to be called again. */
  plan(standings: readonly Standing[], mostLooks: number): Plan | "unfinished" | undefined {
    const { ask, need, update } = this.bid;
    const byAt =
      update === undefined
        ? expiryOf(this.#cluster, ask)
        : (this.#cluster.containers.get(update.container)?.waiting?.expiresAt ?? Infinity);
    const demand = { standings, incoming: need, byAt, gangs: this.#gangs };
    const forLimits = this.#victimsForLimits(demand);
    if (forLimits === undefined) return undefined;
    // Those may well leave enough room on one of their own nodes.
    for (const { container } of forLimits.victims) {
      const plan = this.#planOn(nodeOf(this.#cluster, container), demand, forLimits);
      if (plan?.victims.length === forLimits.victims.length) return plan;
    }
    while (this.#cluster.spell.looks <= mostLooks) {
      if (this.#listed !== undefined) {
        if (!this.#lookAtNextNode(demand, forLimits, this.#listed) && this.#shortlist.length === 0) return undefined;
        continue;
      }
      const cheapest = this.#shortlist.pop();
      if (cheapest === undefined) this.#listed = 0;
      const plan = cheapest && this.#planOn(cheapest.node, demand, forLimits);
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
    // Anything may happen to them before the step in which this goes on.
    this.#gangs = new GangFindings();
    return "unfinished";
  }

  /** False if there is none. */
  #lookAtNextNode(demand: Demand, forLimits: Cleared, listed: number): boolean {
    this.#unseen ??= candidateNodes(this.#cluster, this.bid);
    const { done, value: node } = this.#unseen.next();
    const plan = done ? undefined : this.#planOn(node, demand, forLimits);
    if (plan !== undefined) this.#list(plan);
    const total = listed + (plan === undefined ? 0 : plan.node.containers.size + 1);
    this.#listed = done || total >= SHORTLIST_CONTAINERS ? undefined : total;
    return !done;
  }

  #list({ node, price }: Plan): void {
    const at = this.#shortlist.findLastIndex((other) => compare(other.price, price) > 0);
    this.#shortlist.splice(at + 1, 0, { node, price });
  }

  #planOn(node: Node, demand: Demand, forLimits: Cleared): Plan | undefined {
    const cluster = this.#cluster;
    cluster.spell.looks += 1;
    const rule = ruleAgainst(cluster, node, this.bid);
    if (rule !== undefined && rule !== "container-limit") return undefined;
    const here = forLimits.victims.filter(({ container }) => container.host.id === node.record.id);
    const room = here.reduce((sum, { frees }) => add(sum, frees), roomToCome(node));
    const shortfall = shortfallOf(this.bid.need, ({ of }) => of(room));
    if (isNothing(shortfall))
      return rule === undefined ? { node, ...forLimits, price: priceOf(forLimits.victims) } : undefined;
    cluster.spell.looks += node.containers.size;
    const chosen = chooseVictims(cluster, demand, shortfall, containersOf(cluster, node), forLimits.victims);
    // On a node that is full by count, a victim must give up its place as well as its room.
    if (chosen === undefined || (rule !== undefined && chosen.every(({ action }) => action === "pause")))
      return undefined;
    const victims = [...forLimits.victims, ...chosen];
    return { node, victims, shortfall, price: priceOf(victims) };
  }

  /** A queue above the bid's may be at its `max`. Then some of its other work has to go, wherever that runs. */
  #victimsForLimits(demand: Demand): Cleared | undefined {
    const { ask, need } = this.bid;
    const victims: Victim[] = [];
    let largest = NOTHING;
    for (const queue of ask.app.queue.lineage) {
      const used = victims.reduce((sum, { frees }) => subtract(sum, frees), useToCome(queue));
      const shortfall = shortfallOf(
        need,
        ({ name, of }) => (queue.max.guaranteed.find((max) => max.name === name)?.amount ?? Infinity) - of(used),
      );
      if (isNothing(shortfall)) continue;
      const standings = demand.standings.filter((standing) => standing.queue.lineage.indexOf(queue) > 0);
      const candidates = this.#newestIn(queue, standings, shortfall);
      const chosen = chooseVictims(
        this.#cluster,
        { ...demand, standings, incoming: NOTHING },
        shortfall,
        candidates,
        victims,
      );
      if (chosen === undefined) return undefined;
      victims.push(...chosen);
      largest = larger(largest, shortfall);
    }
    return { victims, shortfall: largest };
  }

  /** Enough of them to choose from. Those that cannot be taken are struck off, so all calls together pass each once. */
  #newestIn(queue: Queue, standings: readonly Standing[], shortfall: Resources): Container[] {
    const cluster = this.#cluster;
    const ids =
      this.#newest.get(queue) ??
      leavesOf(queue)
        .filter((leaf) => standings.some((standing) => queuesAgainst(standing, leaf) !== undefined))
        .flatMap(({ apps }) => [...apps].flatMap(({ containers }) => [...containers]))
        .sort((a, b) => a - b);
    this.#newest.set(queue, ids);
    const found: Container[] = [];
    for (
      let offered = NOTHING;
      ids.length > 0 && (found.length < LIMIT_CANDIDATES || !fits(shortfall, offered));
      cluster.spell.looks++
    ) {
      const container = cluster.containers.get(ids.pop() ?? 0);
      if (
        container === undefined ||
        !isReady(nodeOf(cluster, container)) ||
        claimOn(cluster, standings, container) === undefined
      )
        continue;
      found.push(container);
      offered = add(offered, container.resources);
    }
    for (const { id } of found.toReversed()) ids.push(id);
    return found;
  }
}
