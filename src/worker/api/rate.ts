/**
 * Limits the rate at which one tenant calls the coordinator, over all of its tokens and masters. The platform's binding
 * keeps the count. Each isolate reports to it in batches and remembers the verdict, so a call costs a look-up in memory.
 */
import QuickLRU from "quick-lru";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import type { Answer, Call, Env } from "../env.ts";
import { ROOT } from "../tokens.ts";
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

/** Revoked and fenced tokens are still well signed. A tenant's that are known share a small allowance of their own. */
const ended = new QuickLRU<string, true>({ maxSize: 2000 });
const ENDED_CALL_COUNTS = 10;

/** Refuses a call whose tenant has made too many, or whose token has made too many bad ones. */
export async function checkRate(env: Env, call: Call): Promise<Refusal | undefined> {
  // Admins and machines are trusted with more than this.
  if (isExempt(call)) return undefined;
  return (await checkMeter(env, call, allowanceOf(call))) ?? checkMeter(env, call, holderOf(call));
}

/** Before it is sent to the coordinator, since a caller that hangs up may never see the reply. */
export function countAdmitted(call: Call): void {
  if (!isExempt(call)) count(allowanceOf(call), costOf(call) * (ended.has(holderOf(call)) ? ENDED_CALL_COUNTS : 1));
}

/** The Worker cannot tell whether the token of a bad request was revoked, so its tenant does not pay for it. */
export function countRefused(call: Call): void {
  if (!isExempt(call)) count(holderOf(call), costOf(call));
}

export function countReply(call: Call, reply: Answer | Refusal): void {
  if (isExempt(call)) return;
  if (!isRefusal(reply)) {
    ended.delete(holderOf(call));
    count(allowanceOf(call), Math.floor(reply.json.length / REPLY_CHARS_PER_CALL));
  } else if (hasEnded(reply) && !ended.has(holderOf(call))) {
    count(allowanceOf(call), -costOf(call));
    ended.set(holderOf(call), true);
  }
}

async function checkMeter(env: Env, call: Call, key: string): Promise<Refusal | undefined> {
  const meter = meters.get(key);
  if (meter === undefined) return undefined;
  if (Date.now() < (meter.shutUntil ?? 0)) return TOO_FAST;
  if (meter.unreported < CALLS_PER_REPORT && meter.shutUntil === undefined) return undefined;
  const delta = Math.max(meter.unreported, 1);
  meter.unreported = 0;
  const isOver = (await isShared(env, call, meter)) && !(await env.REQUEST_RATE.limit({ key, delta })).success;
  meter.shutUntil = isOver ? Date.now() + SHUT_MS : undefined;
  return isOver ? TOO_FAST : undefined;
}

function isExempt({ claims: { role } }: Call): boolean {
  return role === "admin" || role === "node";
}

function hasEnded({ refused }: Refusal): boolean {
  return refused === "unauthenticated" || refused === "fenced";
}

function costOf({ bodyChars = 0 }: Call): number {
  return 1 + Math.floor(bodyChars / REQUEST_CHARS_PER_CALL);
}

/** By what the token says, since one token can be spelt in many ways. */
function holderOf({ cluster, claims }: Call): string {
  return `${cluster} holder ${claims.role === "attempt" ? `${claims.app} ${claims.attempt}` : claims.id}`;
}

function allowanceOf(call: Call): string {
  const { cluster, claims } = call;
  const owner = "tenant" in claims && claims.tenant !== undefined ? `tenant ${claims.tenant}` : holderOf(call);
  return `${cluster} ${ended.has(holderOf(call)) ? "ended" : "live"} ${owner}`;
}

function count(key: string, calls: number): void {
  if (calls === 0) return;
  const meter = meters.get(key) ?? { unreported: 0 };
  meter.unreported += calls;
  meters.set(key, meter);
}

/** Asked as the root, so that the answer holds whatever became of the token. One too busy to say is taken to have others. */
async function isShared(env: Env, call: Call, meter: Meter): Promise<boolean> {
  if (meter.sharing === undefined || meter.sharing.until <= Date.now()) {
    const target = ("tenant" in call.claims && call.claims.tenant) || "";
    const answer = await askCoordinator(env, "hasNeighbours", { ...call, claims: ROOT, target });
    meter.sharing = { isShared: isRefusal(answer) || answer.json === "true", until: Date.now() + SHARING_KNOWN_MS };
  }
  return meter.sharing.isShared;
}
