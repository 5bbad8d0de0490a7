/**
 * Looks in on each ready node's object, in rounds. An object could watch its agent with an alarm of its own, but each
 * alarm is a billed write, and those would cost more than all the rest of a cluster. So an object sets one only when a
 * patrol finds that a heartbeat is overdue.
 */
import type { Cluster } from "../../core/cluster/state.ts";
import type { Env } from "../env.ts";
import { page } from "./operation.ts";

const KEY = "patrol";
const NODES_PER_LEG = 100;
/** A round takes this many times `unreachableAfter`. Any shorter, and 20 machines would use up the free plan. */
const ROUND = 1.5;

interface Leg {
  readonly at: number;
  /** The name of the last node that it reached, or empty if that ended a round. */
  readonly through: string;
}

export class Patrol {
  readonly #env: Env;
  readonly #rows: SyncKvStorage;
  #last: Leg;

  constructor(env: Env, rows: SyncKvStorage) {
    this.#env = env;
    this.#rows = rows;
    this.#last = rows.get<Leg>(KEY) ?? { at: 0, through: "" };
  }

  nextLegAt({ nodeCounts: { ready }, config }: Cluster): number {
    const legs = Math.ceil(ready / NODES_PER_LEG);
    return legs === 0 ? Infinity : this.#last.at + (ROUND * config.policy.unreachableAfter) / legs;
  }

  goOn(cluster: Cluster): void {
    if (cluster.now < this.nextLegAt(cluster)) return;
    const ahead = cluster.nodesByName.after(this.#last.through).filter(({ record }) => record.state === "ready");
    const leg = page(
      ahead.map(({ record }) => record),
      NODES_PER_LEG,
      ({ name }) => name,
      ({ id }) => id,
    );
    this.#last = { at: cluster.now, through: leg.next ?? "" };
    this.#rows.put(KEY, this.#last);
    for (const id of leg.items) {
      // The next round makes up for a visit that fails.
      this.#env.NODE.getByName(id)
        .lookIn()
        .catch((error: unknown) => console.warn(`a visit to node ${id} failed:`, error));
    }
  }
}
