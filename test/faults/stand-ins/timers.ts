import { run } from "../run.ts";

/** A simulated agent is never asked to stop, only killed, so there is no signal to heed. */
export function setTimeout(delayMs: number): Promise<void> {
  return run.sleep(delayMs);
}
