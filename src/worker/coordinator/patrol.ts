/**
 * Looks in on each ready node's object, in rounds. An object could watch its agent with an alarm of its own, but each
 * alarm is a billed write, and those would cost more than all the rest of a cluster. So an object sets one only when a
 * patrol finds that a heartbeat is overdue.
 */
import type { Env } from "../env.ts";
import { logSetback } from "../log.ts";
import type { Store } from "../storage/store.ts";
import { page, type Step } from "./operation.ts";

const NODES_PER_LEG = 100;
/** A round takes this many times `unreachableAfter`. Any shorter, and 20 machines would use up the free plan. */
const ROUND = 1.5;

export class Patrol {
  readonly #env: Env;
  readonly #step: Step;

  constructor(env: Env, step: Step) {
    this.#env = env;
    this.#step = step;
  }

  nextLegAt({ cluster: { nodeCounts, config }, survey }: Store): number {
    const legs = Math.ceil(nodeCounts.ready / NODES_PER_LEG);
    return legs === 0 ? Infinity : survey.leg.at + (ROUND * config.policy.unreachableAfter) / legs;
  }

  goOn(store: Store): void {
    const { cluster, survey } = store;
    if (cluster.now < this.nextLegAt(store)) return;
    const ahead = cluster.nodesByName.after(survey.leg.through).filter(({ record }) => record.state === "ready");
    const leg = page(
      ahead.map(({ record }) => record),
      NODES_PER_LEG,
      ({ name }) => name,
      ({ id }) => id,
    );
    survey.leg = { at: cluster.now, through: leg.next ?? "" };
    void this.#visit(leg.items);
  }

  /** The leg is stored once it is over, so that one row also holds what it found. One that is cut short is made again. */
  async #visit(ids: string[]): Promise<void> {
    const visits = await Promise.allSettled(ids.map((id) => this.#env.NODE.getByName(id).lookIn()));
    this.#step(({ cluster, survey }) => {
      for (const [i, visit] of visits.entries()) {
        const node = cluster.nodes.get(ids[i] ?? "");
        if (node === undefined) continue;
        // The next round makes up for a visit that fails.
        if (visit.status === "fulfilled") survey.hear(node, visit.value);
        else logSetback("visit.failed", { cluster: cluster.settings.name, nodeId: node.record.id }, visit.reason);
      }
      survey.saveLeg();
    });
  }
}
