/**
 * Limits the rate at which one tenant calls the coordinator, over all of its tokens and masters. The platform's binding
 * keeps the count. Each isolate reports to it in batches and remembers the verdict, so a call costs a look-up in memory.
 */
import QuickLRU from "quick-lru";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import type { Answer, Call, Env } from "../env.ts";
import type { Claims } from "../tokens.ts";
import { askCoordinator } from "./objects.ts";

/** A call counts once, and once more for each of these in its request and in its reply. */
const REQUEST_CHARS_PER_CALL = 4096;
const REPLY_CHARS_PER_CALL = 16_384;
const CALLS_PER_REPORT = 100;
/** As long as `Retry-After` says. */
const SHUT_MS = 1000;
const SHARING_KNOWN_MS = 10_000;

const TOO_FAST = refuse(
  "rate-limited",
  "too many calls, where large ones count for several; put more changes into each, and poll with waitMs",
);

interface Meter {
  /** Calls that the binding has not been told of. */
  unreported: number;
  /** Set while the binding's last verdict is no. It is asked again after this. */
  shutUntil?: number;
  /** Whether there is another tenant to protect, and until when that is believed. */
  sharing?: { readonly isShared: boolean; readonly until: number };
}

const meters = new QuickLRU<string, Meter>({ maxSize: 2000 });

/** Revoked and fenced tokens are still well signed. Those that are known share a small allowance of their own. */
const ended = new WeakSet<Claims>();
const ENDED_CALL_COUNTS = 10;

/** Counts a call that is about to be served, unless it is refused. */
export async function checkRate(env: Env, call: Call): Promise<Refusal | undefined> {
  const key = keyOf(call);
  if (key === undefined) return undefined;
  const meter = meterFor(key);
  if (Date.now() < (meter.shutUntil ?? 0)) return TOO_FAST;
  meter.unreported += ended.has(call.claims) ? ENDED_CALL_COUNTS : 1;
  if (meter.unreported < CALLS_PER_REPORT && meter.shutUntil === undefined) return undefined;
  const delta = meter.unreported;
  meter.unreported = 0;
  const isOver = (await isShared(env, call, meter)) && !(await env.REQUEST_RATE.limit({ key, delta })).success;
  meter.shutUntil = isOver ? Date.now() + SHUT_MS : undefined;
  return isOver ? TOO_FAST : undefined;
}

export function countRequest(call: Call, chars: number): void {
  countMore(call, Math.floor(chars / REQUEST_CHARS_PER_CALL));
}

export function countReply(call: Call, reply: Answer | Refusal): void {
  if (!isRefusal(reply)) {
    ended.delete(call.claims);
    countMore(call, Math.floor(reply.json.length / REPLY_CHARS_PER_CALL));
  } else if (reply.refused === "unauthenticated" || reply.refused === "fenced") {
    ended.add(call.claims);
  }
}

function countMore(call: Call, calls: number): void {
  const key = calls > 0 ? keyOf(call) : undefined;
  if (key !== undefined) meterFor(key).unreported += calls;
}

/** Nothing for admins and machines, which are trusted with more than this. */
function keyOf({ cluster, claims }: Call): string | undefined {
  if (claims.role === "admin" || claims.role === "node") return undefined;
  if (ended.has(claims)) return `${cluster} ended`;
  return claims.role === "attempt" || claims.role === "tenant"
    ? `${cluster} tenant ${claims.tenant}`
    : `${cluster} token ${claims.id}`;
}

function meterFor(key: string): Meter {
  const meter = meters.get(key) ?? { unreported: 0 };
  meters.set(key, meter);
  return meter;
}

/** A coordinator that is too busy to say is taken to have others to serve. */
async function isShared(env: Env, call: Call, meter: Meter): Promise<boolean> {
  if (meter.sharing === undefined || meter.sharing.until <= Date.now()) {
    const answer = await askCoordinator(env, "hasNeighbours", call);
    if (isRefusal(answer) && answer.refused !== "unavailable") return true;
    meter.sharing = { isShared: isRefusal(answer) || answer.json === "true", until: Date.now() + SHARING_KNOWN_MS };
  }
  return meter.sharing.isShared;
}
