/** A container's output. It stays on the machine, and is fetched in short reads so that no object holds a stream. */
import { LOG_HEADERS } from "../../protocol/headers.ts";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import type { LogChunk } from "../../protocol/schemas/agent.ts";
import type { LogsQuery } from "../../protocol/schemas/containers.ts";
import type { LogSource } from "../coordinator/container-routes.ts";
import type { Call, Env } from "../env.ts";
import { askCoordinator, callObject } from "./objects.ts";
import { checkRate, countAdmitted, countReply } from "./rate.ts";

/** A reply ends at either bound, well inside the platform's limit on calls. The reader then asks again. */
const MAX_READS = 400;
const MAX_REPLY_MS = 300_000;
/** How long the agent holds a follower's read. The first is short, because the reply's headers wait for it. */
const FOLLOW_WAIT_MS = 20_000;
const FIRST_WAIT_MS = 1000;
/** No output is passed on to a token that was last checked longer ago than this. */
const CHECK_LASTS_MS = 1000;
const UNLAUNCHED_PAUSE_MS = 200;

interface Piece {
  offset: number;
  bytes: Uint8Array;
  size: number;
  state: LogChunk["state"];
  isFallback?: boolean;
}

export async function readLogs(env: Env, call: Call<LogsQuery>): Promise<Response | Refusal> {
  const read = reader(env, call);
  const start = await startOf(read, call.query);
  if (isRefusal(start)) return start;
  const first = await read(start, FIRST_WAIT_MS);
  if (isRefusal(first)) return first;
  const headers = new Headers({
    "Content-Type": "text/plain; charset=utf-8",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store, no-transform",
    [LOG_HEADERS.offset]: String(first.offset),
  });
  if (call.query.last !== undefined) headers.set(LOG_HEADERS.skipped, String(start - (call.query.offset ?? 0)));
  if (first.isFallback) headers.set(LOG_HEADERS.fallback, "true");
  if (first.state === "closed") headers.set(LOG_HEADERS.end, String(first.size));
  const output = pieces(read, first, call.query.follow ?? false);
  const pull = async (controller: ReadableStreamDefaultController): Promise<void> => {
    const { done, value } = await output.next();
    if (done) controller.close();
    else controller.enqueue(value);
  };
  return new Response(new ReadableStream({ pull }), { headers });
}

/** `waitMs` is how long a follower waits for output. */
type Read = (offset: number, waitMs: number) => Promise<Piece | Refusal>;

async function startOf(read: Read, { offset = 0, last }: LogsQuery): Promise<number | Refusal> {
  if (last === undefined) return offset;
  const end = await read(Number.MAX_SAFE_INTEGER, 0);
  return isRefusal(end) ? end : Math.max(offset, end.size - last);
}

async function* pieces(read: Read, first: Piece, follow: boolean): AsyncGenerator<Uint8Array> {
  const deadlineAt = Date.now() + MAX_REPLY_MS;
  let piece = first;
  for (let reads = 1; ; reads++) {
    if (piece.bytes.length > 0) yield piece.bytes;
    const offset = piece.offset + piece.bytes.length;
    const isComplete = follow ? piece.state === "closed" && offset >= piece.size : offset >= first.size;
    if (isComplete || reads === MAX_READS || Date.now() >= deadlineAt) return;
    if (piece.state === "unknown") await scheduler.wait(UNLAUNCHED_PAUSE_MS);
    const next = await read(offset, FOLLOW_WAIT_MS);
    // Only the headers of a new reply can tell of an error or a gap.
    if (isRefusal(next) || next.offset !== offset) return;
    piece = next;
  }
}

/** Asks the coordinator where the output is, which also checks the token, unless it has just done so. */
function locator(env: Env, call: Call): () => Promise<LogSource | Refusal> {
  let located: { source: LogSource; at: number } | undefined;
  return async () => {
    if (located?.source.isLaunched && Date.now() - located.at < CHECK_LASTS_MS) return located.source;
    // Otherwise one request would buy hundreds of calls to the coordinator.
    const answer = (located && (await checkRate(env, call))) ?? (await askCoordinator(env, "readLogs", call));
    if (located !== undefined) countAdmitted(call);
    countReply(call, answer);
    if (isRefusal(answer)) return answer;
    located = { source: JSON.parse(answer.json), at: Date.now() };
    return located.source;
  };
}

function reader(env: Env, call: Call<LogsQuery>): Read {
  const { stream = "stdout", follow } = call.query;
  const locate = locator(env, call);
  return async (offset, waitMs) => {
    const source = await locate();
    if (isRefusal(source)) return source;
    const { node, tenant, isLaunched } = source;
    const request = { container: call.target, stream, offset, waitMs: follow && !source.isFinished ? waitMs : 0 };
    const chunk =
      isLaunched && node !== undefined
        ? await callObject(() => env.NODE.getByName(node).readLog(request, tenant))
        : undefined;
    if (isRefusal(chunk)) return chunk;
    const piece =
      chunk === undefined || chunk.state === "unknown"
        ? withoutMachine(source, offset, chunk !== undefined, follow)
        : { ...chunk, bytes: Uint8Array.fromBase64(chunk.data) };
    if (isRefusal(piece) || piece.bytes.length === 0) return piece;
    // The token may have been revoked while the read was held, or waited in vain.
    const again = await locate();
    return isRefusal(again) ? again : piece;
  };
}

function withoutMachine(
  { node, hasStarted, isFinished, tail }: LogSource,
  offset: number,
  answered: boolean,
  follow = false,
): Piece | Refusal {
  // The output before the tail is still on a machine that may come back. A follower would rather wait for it.
  const isFallback = node !== undefined && !answered && offset < (tail?.offset ?? 0);
  if (tail !== undefined && !(isFallback && follow)) {
    const bytes = Uint8Array.fromBase64(tail.data);
    const start = Math.max(offset, tail.offset);
    return {
      offset: start,
      bytes: bytes.subarray(start - tail.offset),
      size: tail.offset + bytes.length,
      state: "closed",
      isFallback,
    };
  }
  if (!hasStarted) return { offset, bytes: new Uint8Array(), size: 0, state: isFinished ? "closed" : "unknown" };
  if (answered) return refuse("logs-gone", "the machine no longer keeps this container's output");
  if (node === undefined) return refuse("logs-gone", "the output was on a machine that is lost or removed");
  return refuse("node-unreachable", "the machine that has this output does not answer; try again when it is back");
}
