const FIRST_DELAY_MS = 25;
const LONGEST_DELAY_MS = 2000;

/** Waits before try number `failures + 1`. The jitter keeps clients that failed together from returning together. */
export function backOff(failures: number, signal?: AbortSignal, leastMs = 0): Promise<void> {
  const ceilingMs = Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(
      () => {
        signal?.removeEventListener("abort", abort);
        resolve();
      },
      leastMs + (ceilingMs * (1 + Math.random())) / 2,
    );
    signal?.addEventListener("abort", abort, { once: true });
  });
}
