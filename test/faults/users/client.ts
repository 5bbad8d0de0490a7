/** The real SDK, over the simulated network. */
import type { ConnectionOptions } from "../../../src/client/connection.ts";
import { HeddleError, UpdateError } from "../../../src/client/errors.ts";
import { Heddle } from "../../../src/client/heddle.ts";
import type { HttpReply, HttpRequest } from "../../../src/client/transport.ts";
import { BASE_URL } from "../platform/deployment.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";

/** Refusals that no simulated user has earned. */
const UNEARNED = ["unauthenticated", "sequence-gap", "key-reused", "cursor-expired"];

/** `tenant` is whom the checks take it for: absent for an admin. */
export function optionsFor(token: string, tenant?: string): ConnectionOptions {
  return { url: BASE_URL, token, firstRetryMs: 3_600_000, transport: (request) => send(request, tenant) };
}

export function connect(token: string, tenant?: string): Heddle {
  return new Heddle(optionsFor(token, tenant));
}

/** In a race with faults and with other users, a refusal is an answer like any other. Any other error is thrown on. */
export function putUpWith(error: unknown): undefined {
  const isAnswer = error instanceof UpdateError || (error instanceof HeddleError && !UNEARNED.includes(error.code));
  if (!isAnswer) throw error;
  run.note(() => `refused: ${error.message}`);
  return undefined;
}

function send(request: HttpRequest, tenant: string | undefined): Promise<HttpReply> {
  const { url, signal, timeoutMs } = request;
  const sentAt = run.time.now;
  const { promise, resolve, reject } = Promise.withResolvers<HttpReply>();
  signal?.throwIfAborted();
  world.causes.onRequest(request, tenant);
  const onAbort = (): void => reject(signal?.reason);
  const timer = setTimeout(() => reject(new Error("timed out")), timeoutMs);
  signal?.addEventListener("abort", onAbort);
  world.deployment.fetch(url, request).then((response) => {
    world.replies.onReply(request, sentAt, response, tenant);
    resolve({
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      text: () => response.text(),
      chunks: () => [],
    });
  }, reject);
  return promise.finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", onAbort);
  });
}
