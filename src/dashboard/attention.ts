/** Whether anyone is looking. Each request is billed, so the dashboard asks only as often as that calls for. */
import { useEffect, useState } from "preact/hooks";

type Attention = "attended" | "unattended" | "hidden";

const PAUSES_MS = { attended: 2000, unattended: 30_000 };
const UNATTENDED_AFTER_MS = 120_000;
/** A large cluster takes longer to read. Resting this many times as long bounds the load that one tab puts on it. */
const REST = 10;
const INPUTS = ["pointermove", "pointerdown", "keydown", "wheel", "hashchange", "visibilitychange"];

const followers = new Set<(attention: Attention) => void>();
let attention: Attention;
let lapse: ReturnType<typeof setTimeout> | undefined;

function announce(next: Attention): void {
  attention = next;
  for (const follow of followers) follow(next);
}

function onInput(): void {
  clearTimeout(lapse);
  announce(document.hidden ? "hidden" : "attended");
  if (!document.hidden) lapse = setTimeout(() => announce("unattended"), UNATTENDED_AFTER_MS);
}

for (const input of INPUTS) addEventListener(input, onInput, { capture: true, passive: true });
onInput();

export interface Watch {
  /** Aborted when the attention or an input changes. */
  readonly signal: AbortSignal;
  readonly isAttended: boolean;
  /** The pause after a read that took `tookMs`. It never ends once the watch has. */
  rest(tookMs?: number): Promise<void>;
}

/** Runs `watch` while the tab shows, afresh whenever the attention or an input changes. */
export function useWatch(watch: (watch: Watch) => Promise<void>, inputs: unknown[]): void {
  const [level, setLevel] = useState(attention);
  useEffect(() => {
    followers.add(setLevel);
    setLevel(attention);
    return () => void followers.delete(setLevel);
  }, []);
  useEffect(() => {
    if (level === "hidden") return undefined;
    const stop = new AbortController();
    const { signal } = stop;
    const rest = (tookMs = 0): Promise<void> => {
      const pauseMs = Math.min(Math.max(PAUSES_MS[level], REST * tookMs), PAUSES_MS.unattended);
      return new Promise((resolve) => setTimeout(() => signal.aborted || resolve(), pauseMs));
    };
    void watch({ signal, isAttended: level === "attended", rest });
    return () => stop.abort();
  }, [level, ...inputs]);
}
