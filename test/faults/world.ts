/** All that there is in one run: the deployment, the machines, and the checks that watch them. */
import type { Books } from "./checks/books.ts";
import type { Causes } from "./checks/causes.ts";
import type { Replies } from "./checks/replies.ts";
import type { Witness } from "./checks/witness.ts";
import type { Machine } from "./fleet/machine.ts";
import type { Deployment } from "./platform/deployment.ts";
import { run } from "./run.ts";

/** What the checks must know of the configuration. It is the same throughout a run. */
export interface Rules {
  readonly lostAfterMs: number;
  readonly masterTimeoutMs: number;
  /** The highest that a tenant's `max` has been. */
  readonly maxCpuMillis: Record<string, number>;
}

interface World {
  readonly deployment: Deployment;
  readonly machines: Machine[];
  readonly rules: Rules;
  readonly books: Books;
  readonly causes: Causes;
  readonly witness: Witness;
  readonly replies: Replies;
}

export let world: World;

export function enterWorld(next: World): void {
  world = next;
}

/** The machine of the party whose step this is. */
export function thisMachine(): Machine {
  return world.machines.find(({ name }) => name === run.time.party.site) as Machine;
}
