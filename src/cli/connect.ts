import { Heddle, nodeTransport } from "../client/index.ts";
import { type Credentials, load } from "./saved.ts";
import { note } from "./terminal.ts";

export function environment(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

/** The environment first, then a login, then the latest `heddle dev`. */
export function findCredentials(): Required<Credentials> {
  const given = environment("HEDDLE_URL");
  const url = given && serverUrl(given);
  const token = environment("HEDDLE_TOKEN");
  const cluster = environment("HEDDLE_CLUSTER");
  if (url !== undefined && token !== undefined) return { url, token, cluster: cluster ?? "default" };

  // A saved token is only ever sent to the server that it was saved for.
  const saved = [load("login"), load("dev")].find((entry) => entry && (url === undefined || url === entry.url));
  if (saved !== undefined) {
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
