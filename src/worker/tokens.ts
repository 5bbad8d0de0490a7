/** Signs and verifies tokens. Whether a signed one has been revoked is for the object that serves the call to say. */
import { compactVerify, errors, SignJWT } from "jose";
import QuickLRU from "quick-lru";
import type { AttemptClaim } from "../core/cluster/apps/attempts.ts";
import { ROOT_TOKEN_ID } from "../protocol/ids.ts";
import { type Refusal, refuse } from "../protocol/problems.ts";
import type { Token } from "../protocol/schemas/tokens.ts";

/** A `tenant` is signed so that the Worker can count a call against it without touching an object. */
export type Claims =
  | { readonly role: Token["role"]; readonly id: string; readonly tenant?: string }
  | { readonly role: "node"; readonly id: string; readonly name: string }
  | ({ readonly role: "attempt"; readonly app: number; readonly tenant: string } & AttemptClaim);

export interface Bearer {
  readonly claims: Claims;
  /** The token should be replaced: it is signed with the previous secret, or is past half of its life. */
  readonly isAgeing: boolean;
  /** The one that vouches for the token. A poll or a stream may outlast it. */
  readonly secret: string;
}

/** The secret itself, used as a token. */
export const ROOT = { role: "admin", id: ROOT_TOKEN_ID } as const satisfies Claims;

export const ATTEMPT_LIFE_S = 7 * 86_400;

const MIN_SECRET_CHARS = 32;

interface Secrets {
  HEDDLE_SECRET?: string;
  HEDDLE_SECRET_PREVIOUS?: string;
}

interface Signed {
  readonly secret: string;
  readonly payload: Claims & { cluster: string; exp?: number };
}

/**
 * Checking a signature costs as much as the rest of a request's admission, so good ones are remembered. An entry says
 * only which secret signed what, which stays true for ever: the secret, cluster and expiry are checked on each use.
 */
const verified = new QuickLRU<string, Signed>({ maxSize: 1000 });

export async function sign(secrets: Secrets, cluster: string, claims: Claims, lifeS?: number): Promise<string> {
  const token = new SignJWT({ ...claims, cluster }).setProtectedHeader({ alg: "HS256" });
  if (lifeS !== undefined) token.setExpirationTime(`${lifeS}s`);
  return token.sign(signingKey(secrets.HEDDLE_SECRET?.trim() ?? ""));
}

/** The current one first, and none without it. */
export function acceptedSecrets(secrets: Secrets): string[] {
  // A secret piped in from a file often ends in a newline, which no header could carry.
  const [current = "", previous = ""] = [secrets.HEDDLE_SECRET?.trim(), secrets.HEDDLE_SECRET_PREVIOUS?.trim()];
  if (current.length < MIN_SECRET_CHARS) return [];
  return previous.length < MIN_SECRET_CHARS ? [current] : [current, previous];
}

export async function authenticate(
  secrets: Secrets,
  cluster: string,
  authorization: string | undefined,
): Promise<Bearer | Refusal> {
  const accepted = acceptedSecrets(secrets);
  if (accepted.length === 0) {
    const how = "openssl rand -hex 32 | npx wrangler secret put HEDDLE_SECRET";
    return refuse(
      "not-configured",
      `HEDDLE_SECRET must have at least ${MIN_SECRET_CHARS} characters; set it with: ${how}`,
    );
  }
  const token = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1];
  if (token === undefined) return refuse("unauthenticated", "send a token in the header `Authorization: Bearer TOKEN`");

  if (accepted.some((secret) => isSame(token, secret))) return { claims: ROOT, isAgeing: false, secret: token };
  const known = verified.get(token);
  const signed = known !== undefined && accepted.includes(known.secret) ? known : await verify(token, accepted);
  if (signed === undefined)
    return refuse("unauthenticated", "this token was not issued by this deployment, or was not copied whole");
  const { payload, secret } = signed;
  if (payload.cluster !== cluster) {
    return refuse("unauthenticated", `this token is for cluster "${payload.cluster}", not "${cluster}"`);
  }
  const leftS = (payload.exp ?? Infinity) - Date.now() / 1000;
  if (leftS <= 0) return refuse("unauthenticated", "this token has expired");
  return { claims: payload, isAgeing: leftS < ATTEMPT_LIFE_S / 2 || secret !== accepted[0], secret };
}

async function verify(token: string, secrets: string[]): Promise<Signed | undefined> {
  for (const secret of secrets) {
    try {
      const { payload } = await compactVerify(token, signingKey(secret), { algorithms: ["HS256"] });
      const signed = { secret, payload: JSON.parse(new TextDecoder().decode(payload)) };
      verified.set(token, signed);
      return signed;
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error;
    }
  }
  return undefined;
}

function signingKey(secret: string): Uint8Array {
  return new TextEncoder().encode(`heddle token v1 ${secret}`);
}

function isSame(a: string, b: string): boolean {
  if (a.length !== b.length) return false;
  const [left, right] = [new TextEncoder().encode(a), new TextEncoder().encode(b)];
  return left.length === right.length && crypto.subtle.timingSafeEqual(left, right);
}
