import { type Container, type Event, isBlameless, type Outcome, succeeded } from "../../client/index.ts";
import { signalCode } from "../signals.ts";

/** As `timeout` exits. */
const LEASE_EXPIRED_CODE = 124;
/** `EX_TEMPFAIL`: nothing went wrong with the work, and it may be tried again. */
const ASK_EXPIRED_CODE = 75;

/** Works out what `run` exits with, from each container's end. */
export class Failures {
  readonly #byIndex = new Map<number, Outcome>();
  readonly #isGang: boolean;
  #hasAskExpired = false;

  constructor(isGang: boolean) {
    this.#isGang = isGang;
  }

  hear(event: Event): void {
    // A gang is run again as one, so nothing of an earlier run counts.
    if (event.type === "container.allocated" && this.#isGang) this.#byIndex.clear();
    if (event.type === "container.finished") this.#record(event.container);
    if (event.type === "ask.expired") this.#hasAskExpired = true;
  }

  #record({ index, outcome, replaces }: Container): void {
    // A replacement that never took over says nothing of its index.
    if (replaces !== undefined) return;
    // An index that the cluster stopped has not failed: it is waiting to run again.
    if (outcome === undefined || succeeded(outcome) || isBlameless(outcome)) this.#byIndex.delete(index);
    else this.#byIndex.set(index, outcome);
  }

  /**
   * That of the lowest index whose last run failed or, in a gang, of the first to fail, which the others fail for.
   * One that was only stopped with the rest is not the cause.
   */
  exitCode(): number {
    const outcomes = [...this.#byIndex].sort(([a], [b]) => (this.#isGang ? 0 : a - b)).map(([, outcome]) => outcome);
    const cause = outcomes.find(({ reason }) => reason !== "cancelled") ?? outcomes[0];
    if (cause === undefined && this.#hasAskExpired) return ASK_EXPIRED_CODE;
    if (cause?.reason === "lease-expired") return LEASE_EXPIRED_CODE;
    if (cause?.reason === "launch-failed") return 127;
    if (cause?.signal !== undefined) return signalCode(cause.signal);
    return cause?.exitCode || 1;
  }
}
