/** Requests and their replies between parties, with all that can go wrong on the way. */
import { run } from "../run.ts";
import type { Party } from "./timeline.ts";

/** The longest that a message is held up. It is more than any timeout of an agent or a client. */
const LONGEST_DELAY_MS = 45_000;

export type Result<T> = { value: T } | { error: unknown };

export interface Server {
  readonly site: string;
  /** Runs `serve` as the server's party. `onLost` is for when that dies before its reply has left. */
  admit(serve: (done: () => void) => void, onLost: () => void): void;
}

function lostConnection(): Error {
  return Object.assign(new Error("Network connection lost."), { retryable: true });
}

export class Network {
  #lastArrivalAt = 0;
  readonly #partitions = new Set<(site: string) => boolean>();

  /** Parts the sites for which `isInside` holds from all others. Gives the way to heal that. */
  partition(isInside: (site: string) => boolean): () => void {
    this.#partitions.add(isInside);
    return () => this.#partitions.delete(isInside);
  }

  areParted(a: string, b: string): boolean {
    for (const isInside of this.#partitions) if (isInside(a) !== isInside(b)) return true;
    return false;
  }

  /** Until whatever was held up has arrived, and so has any retry that it led to. */
  async drain(): Promise<void> {
    do await run.sleep(Math.max(this.#lastArrivalAt - run.time.now, 0) + 1000);
    while (this.#lastArrivalAt > run.time.now + 100);
  }

  /** No two messages take the same time, so they overtake each other. */
  transitMs(what: string): number {
    return run.strikes("message delayed", what) ? run.chance.span(20, LONGEST_DELAY_MS) : run.chance.between(1, 12);
  }

  /** A call by the party whose step this is. `what` names it in a trace. */
  call<T>(server: Server, what: string, serve: () => T | Promise<T>): Promise<T> {
    const { time, chance } = run;
    const caller = time.party;
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const answer = (delayMs: number, result: Result<T>): void =>
      this.#arrive(delayMs, caller, () => {
        caller.engagements -= 1;
        if ("value" in result) resolve(result.value);
        else reject(result.error);
      });
    const fail = (): void =>
      answer(chance.span(1, chance.taste("longest hang", [1000, 20_000, 120_000])), { error: lostConnection() });
    const reply = (result: Result<T>): void => {
      if (this.areParted(server.site, caller.site) || run.strikes("reply lost", what)) fail();
      else answer(this.transitMs(`the reply to ${what}`), result);
    };
    caller.engagements += 1;
    caller.gate(() => {
      if (this.areParted(caller.site, server.site) || run.strikes("request lost", what)) {
        fail();
        return;
      }
      this.#send(this.transitMs(what), server, serve, reply, fail);
      if (run.strikes("request repeated", what))
        this.#send(chance.span(1, LONGEST_DELAY_MS), server, serve, ignore, ignore);
    });
    return promise;
  }

  #send<T>(
    delayMs: number,
    server: Server,
    serve: () => T | Promise<T>,
    reply: (result: Result<T>) => void,
    onLost: () => void,
  ): void {
    const handle = async (done: () => void): Promise<void> => {
      const party: Party = run.time.party;
      let result: Result<T>;
      try {
        result = { value: await serve() };
      } catch (error) {
        result = { error };
      }
      party.gate(() => {
        done();
        reply(result);
      });
    };
    this.#arrive(delayMs, run.time.nature, () => server.admit(handle, onLost));
  }

  #arrive(delayMs: number, party: Party, happen: () => void): void {
    this.#lastArrivalAt = Math.max(this.#lastArrivalAt, run.time.after(delayMs, party, happen).at);
  }
}

function ignore(): void {}
