/** Keeps the machine's memory for guaranteed work. It needs neither the agent nor the server. */
import { headroomMiB, pressureVictims } from "../../core/node/pressure.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Lending } from "../driver.ts";
import { wholeMachine } from "../machine.ts";
import type { Run } from "./run.ts";

/** A victim that takes longer than this to die is stuck, and others should not wait for it. */
const LONGEST_BRAKE_MS = 5000;

export class Defence {
  readonly #wholeMiB = wholeMachine().memoryMiB;
  #braking: { sinceMs: number; runs: Run[] } | undefined;

  /** Evicts what must go. Gives the use of the machine's memory past which it needs the next sample at once. */
  act(lending: Lending | undefined, sample: Sample, runs: Run[]): number {
    if (lending === undefined || !runs.some(isOpportunistic)) {
      this.#brake(undefined);
      return Number.POSITIVE_INFINITY;
    }
    const bounds = { capacityMiB: lending.capacityMiB, evictAt: lending.evictAt, wholeMiB: this.#wholeMiB };
    const byId = new Map(runs.map((run) => [run.id, run]));
    const victims = pressureVictims(bounds, sample, (id) => byId.get(id)?.occupant).flatMap((id) => byId.get(id) ?? []);
    const message = `evicted because the node's memory was over ${Math.round(100 * lending.evictAt)}% full`;
    for (const run of victims) run.doom({ reason: "pressure", message });
    const spareMiB = headroomMiB(bounds, sample);
    const isFreeing = spareMiB < 0 && runs.some((run) => run.isDoomed && isOpportunistic(run));
    const isBraking = this.#brake(isFreeing ? runs.filter(({ isDoomed }) => !isDoomed) : undefined);
    for (const run of victims) run.kill();
    if (isBraking) return 0;
    return spareMiB < 0 ? Number.POSITIVE_INFINITY : sample.memoryMiB + spareMiB;
  }

  /**
   * A process that is giving its memory back is no longer one that the kernel can choose to kill. If memory ran out
   * just then, it would choose a guaranteed one. So the survivors' growth waits until the victims have made room.
   */
  #brake(survivors: Run[] | undefined): boolean {
    if (survivors !== undefined && this.#braking === undefined) {
      this.#braking = { sinceMs: performance.now(), runs: survivors };
      for (const { enclosure } of survivors) enclosure.brakeGrowth(true);
    }
    if (this.#braking === undefined) return false;
    if (survivors !== undefined && performance.now() - this.#braking.sinceMs < LONGEST_BRAKE_MS) return true;
    for (const { enclosure } of this.#braking.runs.splice(0)) enclosure.brakeGrowth(false);
    if (survivors === undefined) this.#braking = undefined;
    return false;
  }
}

function isOpportunistic({ occupant }: Run): boolean {
  return occupant.execution === "opportunistic";
}
