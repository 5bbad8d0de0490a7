import { LOG_HEADERS } from "../protocol/headers.ts";
import { LIMITS } from "../protocol/limits.ts";
import { refuse, toProblem } from "../protocol/problems.ts";
import type { LogsQuery } from "../protocol/schemas/containers.ts";
import { backOff } from "./backoff.ts";
import type { Connection } from "./connection.ts";
import { HeddleError, isRefused } from "./errors.ts";
import type { HttpReply } from "./transport.ts";

export interface LogOptions extends LogsQuery {
  signal?: AbortSignal;
  /** Told how many bytes are skipped here, because the machine keeps only so much of a stream. */
  onDropped?: (bytes: number) => void;
  /** With `last`: told how many bytes are passed over. Any that are missing after those were dropped. */
  onSkipped?: (bytes: number) => void;
  /** With this, a machine that does not answer is waited for, and this is told of each failed try. */
  onUnreachable?: (error: HeddleError) => void;
  /**
   * With this, and without `follow`, the kept end of a failed container's output will do when its machine does not
   * answer. This is told how many bytes come before that end; they can be read once the machine is back.
   */
  onTailOnly?: (bytes: number) => void;
}

/** One stream of a container, joined from as many replies as it takes. */
export async function* readLogs(
  connection: Connection,
  id: string,
  options: LogOptions,
): AsyncGenerator<Uint8Array, void> {
  const { stream, follow, signal, onDropped, onSkipped, onUnreachable, onTailOnly } = options;
  const call = { method: "GET" as const, path: ["containers", id, "logs"], waitMs: follow ? LIMITS.waitMs : 0, signal };
  let { offset = 0, last } = options;
  for (let fruitless = 0; ; fruitless++) {
    if (fruitless > 1) await backOff(fruitless - 2, signal);
    const reply = await connection
      .send({ ...call, query: { stream, offset, last, follow } }, (opened) =>
        onTailOnly ? opened : refuseTail(opened, id),
      )
      .catch((error) => {
        if (onUnreachable === undefined || !isRefused(error, "node-unreachable")) throw error;
        onUnreachable(error);
      });
    if (reply === undefined) continue;

    const skipped = Number(reply.header(LOG_HEADERS.skipped) ?? 0);
    if (skipped > 0) onSkipped?.(skipped);
    offset += skipped;
    const start = Number(reply.header(LOG_HEADERS.offset) ?? offset);
    if (start > offset) (isTailOnly(reply) ? onTailOnly : onDropped)?.(start - offset);
    [offset, last] = [start, undefined];
    let broken = false;
    try {
      for await (const chunk of reply.chunks()) {
        offset += chunk.length;
        fruitless = 0;
        yield chunk;
      }
    } catch {
      // The next request resumes at the offset, and deals with an outage or an abort if that was the cause.
      broken = true;
    }

    const end = reply.header(LOG_HEADERS.end);
    if (end !== undefined && offset >= Number(end)) return;
    // Less than one full read means that it has caught up. Waiting for an empty reply could take for ever.
    if (end === undefined && !follow && !broken && offset - start < LIMITS.logReadBytes) return;
  }
}

function isTailOnly(reply: HttpReply): boolean {
  return reply.header(LOG_HEADERS.fallback) !== undefined;
}

async function refuseTail(reply: HttpReply, id: string): Promise<HttpReply> {
  if (!isTailOnly(reply)) return reply;
  // A reply that is left unread holds its connection.
  await reply.text();
  const detail = `the machine that has the output of ${id} does not answer; pass onTailOnly to read its end`;
  throw new HeddleError(toProblem(refuse("node-unreachable", detail)));
}

/** One stream of a container as text. */
export async function readLogText(connection: Connection, id: string, options: LogOptions): Promise<string> {
  const refuseGap = (bytes: number): never => {
    throw new RangeError(`${bytes} bytes of the output of ${id} are no longer kept; pass onDropped to read the rest`);
  };
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of readLogs(connection, id, { onDropped: refuseGap, ...options })) {
    text += decoder.decode(chunk, { stream: true });
  }
  return text + decoder.decode();
}
