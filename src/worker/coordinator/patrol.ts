/**
 * Looks in on each ready node's object, in rounds. An object could watch its agent with an alarm of its own, but each
 * alarm is a billed write, and those would cost more than all the rest of a cluster. So an object sets one only when a
 * patrol finds that a heartbeat is overdue.
 *
 * Each leg writes one row, once its visits are over. The survey, which those visits feed, is kept in the same row.
 */
import type { Cluster } from "../../core/cluster/state.ts";
import type { Env } from "../env.ts";
import { logSetback } from "../log.ts";
import { page, type Step } from "./operation.ts";
import { type StoredSurvey, Survey } from "./survey.ts";

const KEY = "patrol";
const NODES_PER_LEG = 100;
/** A round takes this many times `unreachableAfter`. Any shorter, and 20 machines would use up the free plan. */
const ROUND = 1.5;

interface Leg {
  readonly at: number;
  /** The name of the last node that it reached, or empty if that ended a round. */
  readonly through: string;
}

interface Stored extends Leg {
  readonly survey?: StoredSurvey;
}

export class Patrol {
  readonly survey: Survey;
  readonly #env: Env;
  readonly #rows: SyncKvStorage;
  readonly #step: Step;
  #last: Leg;

  constructor(env: Env, rows: SyncKvStorage, step: Step) {
    const { survey, ...last } = rows.get<Stored>(KEY) ?? { at: 0, through: "" };
    this.survey = new Survey(survey);
    this.#env = env;
    this.#rows = rows;
    this.#step = step;
    this.#last = last;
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
    void this.#visit(cluster.settings.name, leg.items);
  }

  /** With no node to visit there will be no leg, so a change to the totals is stored at once. */
  afterStep(cluster: Cluster): void {
    if (this.survey.note(cluster) && cluster.nodeCounts.ready === 0) this.#save(cluster);
  }

  async #visit(name: string, ids: string[]): Promise<void> {
    const visits = await Promise.allSettled(ids.map((id) => this.#env.NODE.getByName(id).lookIn()));
    this.#step(({ cluster }) => {
      for (const [i, visit] of visits.entries()) {
        const node = cluster.nodes.get(ids[i] ?? "");
        if (node === undefined) continue;
        // The next round makes up for a visit that fails.
        if (visit.status === "fulfilled") this.survey.hear(node, visit.value);
        else logSetback("visit.failed", { cluster: name, nodeId: node.record.id }, visit.reason);
      }
      this.#save(cluster);
    });
  }

  #save(cluster: Cluster): void {
    this.#rows.put(KEY, { ...this.#last, survey: this.survey.toStored(cluster) } satisfies Stored);
  }
}
