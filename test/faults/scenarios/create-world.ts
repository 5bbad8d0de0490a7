import { Books } from "../checks/books.ts";
import { Causes } from "../checks/causes.ts";
import { Replies } from "../checks/replies.ts";
import { Witness } from "../checks/witness.ts";
import { Machine, type MachineSpec } from "../fleet/machine.ts";
import { Deployment } from "../platform/deployment.ts";
import { enterWorld, type Rules } from "../world.ts";

/** The machines are off. */
export function createWorld(fleet: MachineSpec[], rules: Rules): void {
  enterWorld({
    deployment: new Deployment(),
    machines: fleet.map((spec) => new Machine(spec)),
    rules,
    books: new Books(),
    causes: new Causes(),
    witness: new Witness(),
    replies: new Replies(),
  });
}
