import { constants } from "node:os";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Under `npm run`, one Ctrl-C arrives twice: from the terminal, and again from npm. */
const ECHO_MS = 500;

/** The exit code that a shell gives to a program that this signal ended. */
export function signalCode(signal: string): number {
  return 128 + (constants.signals[signal as NodeJS.Signals] ?? 0);
}

/** Resolves at the first request to stop, in place of any earlier handler. A second request exits at once. */
export function stopRequested(): Promise<NodeJS.Signals> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    for (const signal of STOP_SIGNALS) {
      process.removeAllListeners(signal).on(signal, () => {
        firstAt ??= performance.now();
        if (performance.now() - firstAt > ECHO_MS) process.exit(signalCode(signal));
        resolve(signal);
      });
    }
  });
}
