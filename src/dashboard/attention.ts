/** Whether anyone is looking. Each request is billed, so the dashboard asks only as often as that calls for. */
import { useEffect, useState } from "preact/hooks";

const WATCHED_PAUSE_MS = 2000;
const UNATTENDED_PAUSE_MS = 30_000;
const UNATTENDED_AFTER_MS = 120_000;
/** A large cluster takes longer to read. Resting this many times as long bounds the load that one tab puts on it. */
const REST = 10;
const INPUTS = ["pointermove", "pointerdown", "keydown", "wheel", "visibilitychange"];

let lastInputAt = Date.now();
const returns = new EventTarget();

for (const input of INPUTS) {
  document.addEventListener(input, () => {
    const wasAway = isUnattended();
    lastInputAt = Date.now();
    if (wasAway) returns.dispatchEvent(new Event("return"));
  });
}

function isUnattended(): boolean {
  return Date.now() - lastInputAt > UNATTENDED_AFTER_MS;
}

/** The pause after a read that took `tookMs`. It ends early when the user comes back, or with the signal. */
export function untilNextRead(tookMs: number, signal: AbortSignal): Promise<void> {
  const pauseMs = Math.max(isUnattended() ? UNATTENDED_PAUSE_MS : WATCHED_PAUSE_MS, REST * tookMs);
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      returns.removeEventListener("return", end);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, Math.min(pauseMs, UNATTENDED_PAUSE_MS));
    returns.addEventListener("return", end);
    signal.addEventListener("abort", end);
  });
}

/** Runs `watch` while the tab shows. Its signal ends it when the tab is hidden, or an input changes. */
export function useWhileVisible(watch: (signal: AbortSignal) => Promise<void>, inputs: unknown[]): void {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const look = (): void => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", look);
    return () => document.removeEventListener("visibilitychange", look);
  }, []);
  useEffect(() => {
    if (!isVisible) return undefined;
    const stop = new AbortController();
    void watch(stop.signal);
    return () => stop.abort();
  }, [isVisible, ...inputs]);
}
