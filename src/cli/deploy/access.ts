/** Getting into a Worker that was just deployed. */
import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionError, isRefused } from "../../client/index.ts";
import { connectOnce, environment, identify, isRoot, serverUrl } from "../connect.ts";
import { load } from "../saved.ts";
import { note } from "../terminal.ts";
import type { Keys } from "./keys.ts";

export interface Target {
  url: string;
  isNew: boolean;
  /** The Worker has two secrets, and accepts both. */
  isRotating: boolean;
}

export interface Access {
  /** If it holds the Worker's secret. */
  secretFile?: string;
  /** These two can be revoked, so they are what is shown and saved as the login. */
  adminToken: string;
  joinToken: string;
}

/** Why there are no tokens to show. */
export type Lack = "no-folder" | "no-token" | "new-secret-unknown";

const RETRY_MS = 1000;

/**
 * A new name fails to resolve at first, then has no certificate, and then answers 404 at some of Cloudflare's servers
 * after others have it, so all of it is retried.
 */
export async function awaitAccess(target: Target, keys: Keys, waitMs: number): Promise<Access | Lack> {
  const { url, isNew } = target;
  const endAt = Date.now() + waitMs;
  for (let tries = 0; ; tries++) {
    try {
      // A Worker of the same name that was deleted may still be answering.
      if (isNew && (await identify({ url, token: keys.newSecret ?? keys.secret ?? "" })) === undefined)
        throw new ConnectionError(`${url} refuses the new secret`);
      return await findAccess(target, keys);
    } catch (error) {
      if (!(error instanceof ConnectionError || isRefused(error, "unavailable"))) throw error;
      if (Date.now() >= endAt) throw new Error(`The Worker was deployed, but does not answer yet. ${error.message}.`);
      if (tries === 0) note(`Waiting for ${url} to answer. A new name can take a few minutes.`);
      await sleep(RETRY_MS);
    }
  }
}

async function findAccess({ url, isRotating }: Target, keys: Keys): Promise<Access | Lack> {
  const secret = await findSecret(url, keys);
  // Tokens that nothing remembers would pile up, two for each run of a CI job.
  if (!keys.areKept) return "no-folder";
  // A rotation may have ended, and another begun, with no deployment between.
  const { previousSecret } = keys;
  if (secret !== undefined && previousSecret && !isRoot(await identify({ url, token: previousSecret })))
    keys.endRotation();
  if (secret !== undefined) {
    if (secret === keys.newSecret) keys.confirm(secret);
    else if (secret !== keys.secret) keys.replace(secret);
    if (!isRotating) keys.endRotation();
  }
  if (isRotating && !keys.isReplaced) return "new-secret-unknown";
  const token = secret ?? (await findAdminToken(url));
  if (token === undefined) return "no-token";

  // Deploying again shows the same tokens, for as long as they work.
  const issue = async (role: "admin" | "join"): Promise<string> => {
    const kept = keys.token(role);
    if (kept !== undefined && (await identify({ url, token: kept }))?.role === role) return kept;
    const request = { role, name: "heddle deploy", ...(role === "join" && { tenants: "*" as const }) };
    const issued = await connectOnce({ url, token }).createToken(request);
    keys.keepToken(role, issued.token);
    return issued.token;
  };
  return { secretFile: secret && keys.secretPath, adminToken: await issue("admin"), joinToken: await issue("join") };
}

/** The newest that the Worker accepts. */
async function findSecret(url: string, { newSecret, secret, previousSecret }: Keys): Promise<string | undefined> {
  const given = environment("HEDDLE_SECRET");
  for (const token of [newSecret, given === previousSecret ? undefined : given, secret, previousSecret])
    if (token !== undefined && isRoot(await identify({ url, token }))) return token;
  return undefined;
}

/** These go only to the server that they are for. */
async function findAdminToken(url: string): Promise<string | undefined> {
  const login = load("login");
  const isNamed = serverUrl(environment("HEDDLE_URL") ?? "localhost") === url;
  for (const token of [isNamed ? environment("HEDDLE_TOKEN") : undefined, login?.url === url ? login.token : undefined])
    if (token !== undefined && (await identify({ url, token }))?.role === "admin") return token;
  return undefined;
}
