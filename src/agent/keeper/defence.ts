/** Keeps the machine's memory for guaranteed work. It needs neither the agent nor the server. */
import { dirname } from "node:path";
import { brakeLevelMiB, headroomMiB, type MemoryBounds, pressureVictims } from "../../core/node/pressure.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import { Guard, LONGEST_DEATH_MS } from "../cgroup/guard.ts";
import { limitBytes, usedBytes } from "../cgroup/memory.ts";
import { ifPresent } from "../data-directory.ts";
import type { Lending } from "../driver.ts";
import { wholeMachine } from "../machine.ts";
import { MiB } from "./enclosure.ts";
import type { Run } from "./run.ts";

/** Something that can run out of memory: the machine, or a cgroup around the agent and its containers. */
type View = [bounds: MemoryBounds, sample: Sample];

export class Defence {
  readonly #wholeMiB = wholeMachine().memoryMiB;
  readonly #onUnguarded: () => void;
  #guard: Guard | undefined;

  constructor(onUnguarded: () => void) {
    this.#onUnguarded = onUnguarded;
  }

  /** If not, the brake must be set at once. */
  covers(run: Run): boolean {
    return !isBorrower(run) || run.enclosure.subtree === undefined || this.#guard?.isOn === true;
  }

  /** Sets the brake if anything is borrowed, and otherwise lifts it. Gives the views that it went by. */
  brake(lending: Lending | undefined, sample: Sample, runs: Run[]): View[] {
    const borrowers = runs.filter(isBorrower);
    const guard = this.#guardOf([...runs, ...borrowers]);
    if (lending === undefined || borrowers.length === 0) {
      guard?.lift();
      return [];
    }
    const machine: View = [{ ...lending, wholeMiB: this.#wholeMiB }, sample];
    if (guard === undefined) return [machine];
    const views = [machine, ...viewOf(dirname(guard.subtree), machine)];
    const ownMiB = usedMiB(guard.subtree);
    const levelMiB = Math.min(...views.map((view) => brakeLevelMiB(...view, ownMiB, guard.levelMiB)));
    // With nobody left to evict, a lower level would only stall guaranteed work.
    const mayFall = !guard.isOn || borrowers.some(({ isDoomed }) => !isDoomed);
    guard.brakeAt(mayFall ? levelMiB : Math.max(levelMiB, guard.levelMiB));
    return views;
  }

  /** Evicts what must go. Gives the use of the machine's memory past which it needs the next sample at once. */
  act(lending: Lending | undefined, sample: Sample, runs: Run[]): number {
    const [view] = this.brake(lending, sample, runs).sort((a, b) => headroomMiB(...a) - headroomMiB(...b));
    if (view === undefined) return Number.POSITIVE_INFINITY;
    const byId = new Map(runs.map((run) => [run.id, run]));
    const victims = pressureVictims(...view, (id) => byId.get(id)?.occupant).flatMap((id) => byId.get(id) ?? []);
    const message = `evicted because the node's memory was over ${Math.round(100 * view[0].evictAt)}% full`;
    for (const run of victims) {
      run.doom({ reason: "pressure", message });
      run.kill();
    }
    return victims.length > 0 ? 0 : sample.memoryMiB + Math.max(0, headroomMiB(...view));
  }

  /** Of the last one that is in a subtree. There is more than one only if the agent has come back in another cgroup. */
  #guardOf(runs: Run[]): Guard | undefined {
    const subtree = runs.findLast(({ enclosure }) => enclosure.subtree !== undefined)?.enclosure.subtree;
    if (subtree === this.#guard?.subtree) return this.#guard;
    this.#guard?.lift();
    this.#guard = subtree === undefined ? undefined : new Guard(subtree, this.#onUnguarded);
    return this.#guard;
  }
}

function isBorrower({ occupant, dyingMs }: Run): boolean {
  return occupant.execution === "opportunistic" && dyingMs < LONGEST_DEATH_MS;
}

/** None unless the group has a limit. It is also charged for the agent, the keeper and what finished work left behind. */
function viewOf(group: string, [bounds, sample]: View): View[] {
  const wholeMiB = Math.floor(limitBytes(group) / MiB);
  if (wholeMiB >= bounds.wholeMiB) return [];
  const view: View = [
    { ...bounds, wholeMiB },
    { ...sample, memoryMiB: usedMiB(group) },
  ];
  return [view];
}

/** After the machine has restarted, the group that a record names may be gone. */
function usedMiB(group: string): number {
  return Math.ceil((ifPresent(() => usedBytes(group)) ?? 0) / MiB);
}
