import { SINGLE_FILE } from "../agent/single-file.ts";
import { Heddle, isRefused, nodeTransport } from "../client/index.ts";
import { ROOT_TOKEN_ID } from "../protocol/ids.ts";
import type { Identity } from "../protocol/schemas/tokens.ts";
import { type Credentials, load } from "./saved.ts";
import { note } from "./terminal.ts";

export function environment(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

/** `given` is on the command line, or in an agent's own state. */
export type Source = "environment" | "login" | "dev" | "given";

const sources: Record<"url" | "token", Source> = { url: "given", token: "given" };

/** Where this process got them, which decides what to do if they fail. */
export function sourceOfCredentials(part: "url" | "token"): Source {
  return sources[part];
}

/** All that a machine with only the single-file agent can do, as it has no other command. */
export const SET_VARIABLES =
  "Set HEDDLE_URL to the cluster's address and HEDDLE_TOKEN to a join or admin token. Pass them through sudo with `sudo -E`.";

export function findCredentials(): Required<Credentials> {
  const found = lookForCredentials();
  if (found !== undefined) return found;
  const given = environment("HEDDLE_URL");
  const url = given && serverUrl(given);
  const cause = url === undefined ? "No cluster is known." : `No token for ${url}.`;
  if (SINGLE_FILE !== undefined) throw new Error(`${cause} ${SET_VARIABLES}`);
  if (url !== undefined) throw new Error(`${cause} Set HEDDLE_TOKEN, or run \`heddle login ${url}\`.`);
  throw new Error(
    `${cause} Start one with \`heddle dev\`, sign in to one with \`heddle login URL\`, or set HEDDLE_URL and HEDDLE_TOKEN.`,
  );
}

/** The environment first, then a login, then the latest `heddle dev`. */
export function lookForCredentials(given = environment("HEDDLE_URL")): Required<Credentials> | undefined {
  const url = given && serverUrl(given);
  const token = environment("HEDDLE_TOKEN");
  const cluster = environment("HEDDLE_CLUSTER");
  Object.assign(sources, { url: "environment", token: "environment" });
  if (url !== undefined && token !== undefined) return { url, token, cluster: cluster ?? "default" };

  for (const source of ["login", "dev"] as const) {
    const saved = load(source);
    // A saved token is only ever sent to the server that it was saved for.
    if (saved === undefined || (url ?? saved.url) !== saved.url) continue;
    if (url === undefined) sources.url = source;
    if (token === undefined) sources.token = source;
    return { url: saved.url, token: token ?? saved.token, cluster: cluster ?? saved.cluster ?? "default" };
  }
  return undefined;
}

/** An address as people type it. Without a scheme it is HTTPS, except on this machine. */
export function serverUrl(typed: string): string {
  const text = typed.trim();
  const scheme = /^(localhost|127(\.\d+){3}|\[::1\])(:|\/|$)/i.test(text) ? "http" : "https";
  const url = URL.parse(text.includes("://") ? text : `${scheme}://${text}`);
  if (url === null) throw new Error(`${JSON.stringify(typed)} is not a URL: write one like https://heddle.example.com`);
  if (!/^https?:$/.test(url.protocol)) throw new Error(`${JSON.stringify(typed)} is not an http:// or https:// URL.`);
  return `${url.protocol}//${url.host}${url.pathname.replace(/\/+$/, "")}`;
}

export function connect(credentials: Credentials = findCredentials()): Heddle {
  return new Heddle({
    ...credentials,
    transport: nodeTransport,
    firstRetryMs: 300,
    onOutage: (error) => note(error === undefined ? "The server is back." : `${error.message}. Trying again.`),
  });
}

/** A client that tries each call once. */
export function connectOnce(credentials: Credentials): Heddle {
  return new Heddle({ ...credentials, transport: nodeTransport, retryMs: 0 });
}

/** Nothing if the token is refused. */
export async function identify(credentials: Credentials): Promise<Identity | undefined> {
  try {
    return await connectOnce(credentials).whoami();
  } catch (error) {
    if (isRefused(error, "unauthenticated", "forbidden", "not-found")) return undefined;
    throw error;
  }
}

/** Whether the token is the deployment's secret, which cannot be revoked. */
export function isRoot(identity: Identity | undefined): boolean {
  return identity?.id === ROOT_TOKEN_ID;
}

/** For a command that has just saved a login to `url`. */
export function noteOverride(url: string): void {
  const overriding = environment("HEDDLE_URL");
  if (overriding !== undefined && serverUrl(overriding) !== url) note("HEDDLE_URL is set, and wins over this login.");
}

/** The token is in the fragment, which a browser never sends. */
export function dashboardLink({ url, token, cluster = "default" }: Credentials): string {
  return `${url}/#${new URLSearchParams(cluster === "default" ? { token } : { token, cluster })}`;
}
