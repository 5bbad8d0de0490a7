/** Calls from the Worker to an object, and the platform's ways of failing them. */
import { type Refusal, refuse } from "../../protocol/problems.ts";
import type { Answer, Call, CoordinatorCalls, Env } from "../env.ts";
import { NEWER_FORMAT } from "../formats.ts";

const RETRY_DELAYS_MS = [20, 200];

interface PlatformError extends Error {
  retryable?: boolean;
  overloaded?: boolean;
}

/** `call` must get a fresh stub each time, since one that has failed may stay broken. */
export async function callObject<T>(call: () => Promise<T>): Promise<T | Refusal> {
  for (let tries = 0; ; tries++) {
    try {
      return await call();
    } catch (error) {
      const { retryable, overloaded, message } = error as PlatformError;
      if (message.includes(NEWER_FORMAT)) return refuse("unavailable", message);
      if (overloaded) return refuse("unavailable", "the cluster is receiving more requests than it can serve");
      if (!retryable) throw error;
      const delayMs = RETRY_DELAYS_MS[tries];
      if (delayMs === undefined) return refuse("unavailable", "the cluster is restarting");
      await scheduler.wait(delayMs);
    }
  }
}

export function askCoordinator(
  env: Env,
  route: Parameters<CoordinatorCalls["serve"]>[0],
  call: Call,
): Promise<Answer | Refusal> {
  return callObject(() => env.COORDINATOR.getByName(call.cluster).serve(route, call));
}
