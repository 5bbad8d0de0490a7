import { Heddle, nodeTransport } from "../client/index.ts";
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

/** The environment first, then a login, then the latest `heddle dev`. */
export function findCredentials(): Required<Credentials> {
  const given = environment("HEDDLE_URL");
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
  if (url !== undefined) throw new Error(`No token for ${url}. Set HEDDLE_TOKEN, or run \`heddle login ${url}\`.`);
  throw new Error("No cluster is known. Start one with `heddle dev`, or sign in to one with `heddle login URL`.");
}

/** An address as people type it. Without a scheme it is HTTPS, except on this machine. */
export function serverUrl(typed: string): string {
  const text = typed.trim();
  const scheme = /^(localhost|127(\.\d+){3}|\[::1\])(:|\/|$)/i.test(text) ? "http" : "https";
  const url = URL.parse(text.includes("://") ? text : `${scheme}://${text}`);
  if (url === null) throw new Error(`${JSON.stringify(typed)} is not a URL: write one like https://heddle.example.com`);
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

/** The token is in the fragment, which a browser never sends. */
export function dashboardLink({ url, token, cluster = "default" }: Credentials): string {
  return `${url}/#${new URLSearchParams(cluster === "default" ? { token } : { token, cluster })}`;
}
