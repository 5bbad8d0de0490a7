/** The one file that the agent keeps for itself, on its simulated machine's disk. */
import { thisMachine } from "../world.ts";

export * from "../../../src/agent/data-directory.ts";

export function readFileSync(): string | undefined {
  return thisMachine().enrolmentFile;
}

export function replaceFile(_path: string, text: string): void {
  const machine = thisMachine();
  machine.write(() => {
    machine.enrolmentFile = text;
  });
}
