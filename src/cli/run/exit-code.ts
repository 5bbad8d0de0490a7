import { type Container, isBlameless, type Outcome, succeeded } from "../../client/index.ts";
import { signalCode } from "../signals.ts";

/** Works out what `run` exits with, from each container's end. */
export class Failures {
  readonly #byIndex = new Map<number, Outcome>();

  record({ index, outcome, replaces }: Container): void {
    // A replacement that never took over says nothing of its index.
    if (replaces !== undefined) return;
    // An index that the cluster stopped has not failed: it is waiting to run again.
    if (outcome === undefined || succeeded(outcome) || isBlameless(outcome)) this.#byIndex.delete(index);
    else this.#byIndex.set(index, outcome);
  }

  /** That of the lowest index whose last run failed. One that was only stopped with the rest is not the cause. */
  exitCode(): number {
    const outcomes = [...this.#byIndex].sort(([a], [b]) => a - b).map(([, outcome]) => outcome);
    const cause = outcomes.find(({ reason }) => reason !== "cancelled") ?? outcomes[0];
    if (cause?.reason === "launch-failed") return 127;
    if (cause?.signal !== undefined) return signalCode(cause.signal);
    return cause?.exitCode || 1;
  }
}
