/** Data that keeps itself current. */
import { useRef, useState } from "preact/hooks";
import { isRefused } from "../client/errors.ts";
import type { Heddle } from "../client/heddle.ts";
import { useWatch } from "./attention.ts";
import { useSession } from "./session.ts";

export interface Live<T> {
  /** The latest that was read. It stays through an outage, and until the first read after an input has changed. */
  readonly data?: T;
  readonly error?: Error;
  /** Reads again now. */
  refresh(): void;
}

/** `previous` is the result of the read before, for a reader that fetches only what is new. */
type Read<T> = (heddle: Heddle, signal: AbortSignal, previous: T | undefined) => Promise<T>;

/** Whether the same request would only be refused again. */
export function isLasting(error: unknown): boolean {
  return isRefused(error, "not-found", "forbidden", "invalid-request", "logs-gone", "unauthenticated");
}

/**
 * It reads until `isFinal` says that the data can change no more, and again when an input changes.
 *
 * @example
 * const { data: node } = useLive((heddle, signal) => heddle.getNode(name, signal), [name]);
 */
export function useLive<T>(
  read: Read<T>,
  inputs: unknown[] = [],
  isFinal: (data: T) => boolean = () => false,
): Live<T> {
  const { heddle, signOut } = useSession();
  const latest = useRef<T | undefined>(undefined);
  const [outcome, setOutcome] = useState<Omit<Live<T>, "refresh">>({});
  const [round, setRound] = useState(0);

  useWatch(
    async ({ signal, rest }) => {
      while (true) {
        const startedAt = performance.now();
        const result = await read(heddle, signal, latest.current).then(
          (data) => ({ data, error: undefined, isOver: isFinal(data) }),
          (error: Error) => ({ data: isLasting(error) ? undefined : latest.current, error, isOver: isLasting(error) }),
        );
        if (signal.aborted) return;
        if (isRefused(result.error, "unauthenticated")) return signOut(result.error.message);
        latest.current = result.data;
        setOutcome(result);
        if (result.isOver) return;
        await rest(performance.now() - startedAt);
      }
    },
    [heddle, round, ...inputs],
  );
  return { ...outcome, refresh: () => setRound((past) => past + 1) };
}
