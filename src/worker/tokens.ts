/** Signs and verifies tokens. Whether a signed one has been revoked is for the object that serves the call to say. */
import { errors, jwtVerify, SignJWT } from "jose";
import type { AttemptClaim } from "../core/cluster/apps/attempts.ts";
import { type Refusal, refuse } from "../protocol/problems.ts";
import type { Token } from "../protocol/schemas/tokens.ts";

export type Claims =
  | { readonly role: Token["role"]; readonly id: string }
  | { readonly role: "node"; readonly id: string; readonly name: string }
  | ({ readonly role: "attempt"; readonly app: number } & AttemptClaim);

/** The secret itself, used as a token. */
export const ROOT = { role: "admin", id: "root" } as const satisfies Claims;

export const ATTEMPT_LIFE_S = 7 * 86_400;

const MIN_SECRET_CHARS = 32;

interface Secrets {
  HEDDLE_SECRET?: string;
  HEDDLE_SECRET_PREVIOUS?: string;
}

export async function sign(secrets: Secrets, cluster: string, claims: Claims, lifeS?: number): Promise<string> {
  const token = new SignJWT({ ...claims, cluster }).setProtectedHeader({ alg: "HS256" });
  if (lifeS !== undefined) token.setExpirationTime(`${lifeS}s`);
  return token.sign(signingKey(secrets.HEDDLE_SECRET?.trim() ?? ""));
}

export async function authenticate(
  secrets: Secrets,
  cluster: string,
  authorization: string | undefined,
): Promise<{ claims: Claims; isAgeing: boolean } | Refusal> {
  // A secret piped in from a file often ends in a newline, which no header could carry.
  const [current = "", previous = ""] = [secrets.HEDDLE_SECRET?.trim(), secrets.HEDDLE_SECRET_PREVIOUS?.trim()];
  if (current.length < MIN_SECRET_CHARS) {
    const how = "openssl rand -hex 32 | npx wrangler secret put HEDDLE_SECRET";
    return refuse(
      "not-configured",
      `HEDDLE_SECRET must have at least ${MIN_SECRET_CHARS} characters; set it with: ${how}`,
    );
  }
  const token = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1];
  if (token === undefined) return refuse("unauthenticated", "send a token in the header `Authorization: Bearer TOKEN`");

  for (const secret of previous.length < MIN_SECRET_CHARS ? [current] : [current, previous]) {
    if (isSame(token, secret)) return { claims: ROOT, isAgeing: false };
    try {
      const { payload } = await jwtVerify<Claims & { cluster: string }>(token, signingKey(secret), {
        algorithms: ["HS256"],
      });
      if (payload.cluster !== cluster) {
        return refuse("unauthenticated", `this token is for cluster "${payload.cluster}", not "${cluster}"`);
      }
      const isOld = (payload.exp ?? Infinity) - Date.now() / 1000 < ATTEMPT_LIFE_S / 2;
      return { claims: payload, isAgeing: isOld || secret !== current };
    } catch (error) {
      if (error instanceof errors.JWTExpired) return refuse("unauthenticated", "this token has expired");
      if (!(error instanceof errors.JOSEError)) throw error;
    }
  }
  return refuse("unauthenticated", "this token was not issued by this deployment, or was not copied whole");
}

function signingKey(secret: string): Uint8Array {
  return new TextEncoder().encode(`heddle token v1 ${secret}`);
}

function isSame(a: string, b: string): boolean {
  const [left, right] = [new TextEncoder().encode(a), new TextEncoder().encode(b)];
  return left.length === right.length && crypto.subtle.timingSafeEqual(left, right);
}
