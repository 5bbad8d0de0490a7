/** Getting into a Worker that was just deployed. */
import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionError, Heddle, isRefused, nodeTransport } from "../../client/index.ts";
import { environment, serverUrl } from "../connect.ts";
import { load } from "../saved.ts";
import { note } from "../terminal.ts";
import type { Keys } from "./keys.ts";

export interface Access {
  /** The best that this computer has: the secret, or else an admin's token. */
  token: string;
  /** These two can be revoked, so they are what is shown. */
  adminToken: string;
  joinToken: string;
}

const RETRY_MS = 1000;

/**
 * Nothing if the Worker accepts no token that this computer has. A new name fails to resolve at first, then has no
 * certificate, and then answers 404 at some of Cloudflare's servers after others have it, so all of it is retried.
 */
export async function awaitAccess(
  url: string,
  keys: Keys,
  isNew: boolean,
  waitMs: number,
): Promise<Access | undefined> {
  const endAt = Date.now() + waitMs;
  for (let tries = 0; ; tries++) {
    try {
      // A Worker of the same name that was deleted may still be answering.
      if (isNew && (await roleOf(url, keys.newSecret ?? keys.secret ?? "")) === undefined)
        throw new ConnectionError(`${url} refuses the new secret`);
      return await findAccess(url, keys);
    } catch (error) {
      if (!(error instanceof ConnectionError || isRefused(error, "unavailable"))) throw error;
      if (Date.now() >= endAt) throw new Error(`The Worker was deployed, but does not answer yet. ${error.message}.`);
      if (tries === 0) note(`Waiting for ${url} to answer. A new name can take a few minutes.`);
      await sleep(RETRY_MS);
    }
  }
}

async function findAccess(url: string, keys: Keys): Promise<Access | undefined> {
  const token = await findToken(url, keys);
  if (token === undefined) return undefined;
  if (token === keys.newSecret) keys.confirm(token);

  // Deploying again shows the same tokens, for as long as they work.
  const issue = async (role: "admin" | "join"): Promise<string> => {
    const kept = keys.token(role);
    if (kept !== undefined && (await roleOf(url, kept)) === role) return kept;
    const request = { role, name: "heddle deploy", ...(role === "join" && { tenants: "*" as const }) };
    const issued = await client(url, token).createToken(request);
    keys.keepToken(role, issued.token);
    return issued.token;
  };
  return { token, adminToken: await issue("admin"), joinToken: await issue("join") };
}

async function findToken(url: string, keys: Keys): Promise<string | undefined> {
  const login = load("login");
  const isNamed = serverUrl(environment("HEDDLE_URL") ?? "localhost") === url;
  const candidates = [
    keys.newSecret,
    keys.secret,
    environment("HEDDLE_SECRET"),
    // These go only to the server that they are for.
    isNamed ? environment("HEDDLE_TOKEN") : undefined,
    login?.url === url ? login.token : undefined,
  ];
  for (const token of candidates) if (token !== undefined && (await roleOf(url, token)) === "admin") return token;
  return undefined;
}

/** Nothing if the token is refused. */
export async function roleOf(url: string, token: string, cluster?: string): Promise<string | undefined> {
  try {
    return (await client(url, token, cluster).whoami()).role;
  } catch (error) {
    if (isRefused(error, "unauthenticated", "forbidden", "not-found")) return undefined;
    throw error;
  }
}

function client(url: string, token: string, cluster?: string): Heddle {
  return new Heddle({ url, token, cluster, transport: nodeTransport, retryMs: 0 });
}
