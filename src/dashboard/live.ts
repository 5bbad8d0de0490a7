/** Data that keeps itself current. */
import { useRef, useState } from "preact/hooks";
import { isRefused } from "../client/errors.ts";
import type { Heddle } from "../client/heddle.ts";
import { untilNextRead, useWhileVisible } from "./attention.ts";
import { useSession } from "./session.ts";

export interface Live<T> {
  /** The latest that was read. It stays through a failure, and until the first read after an input has changed. */
  readonly data?: T;
  readonly error?: Error;
  /** Reads again now. */
  refresh(): void;
}

/** `previous` is the result of the read before, for a reader that fetches only what is new. */
export type Read<T> = (heddle: Heddle, signal: AbortSignal, previous: T | undefined) => Promise<T>;

/**
 * @example
 * const { data: node } = useLive((heddle, signal) => heddle.getNode(name, signal), [name]);
 */
export function useLive<T>(read: Read<T>, inputs: unknown[] = []): Live<T> {
  const { heddle, signOut } = useSession();
  const latest = useRef<T | undefined>(undefined);
  const [outcome, setOutcome] = useState<Omit<Live<T>, "refresh">>({});
  const [round, setRound] = useState(0);

  useWhileVisible(
    async (signal) => {
      while (!signal.aborted) {
        const startedAt = performance.now();
        const result = await read(heddle, signal, latest.current).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ data: latest.current, error }),
        );
        if (signal.aborted) return;
        if (isRefused(result.error, "unauthenticated")) return signOut(result.error.message);
        latest.current = result.data;
        setOutcome(result);
        await untilNextRead(performance.now() - startedAt, signal);
      }
    },
    [heddle, round, ...inputs],
  );
  return { ...outcome, refresh: () => setRound((past) => past + 1) };
}
