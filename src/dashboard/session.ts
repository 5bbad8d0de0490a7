/** Who is signed in. The token is kept in this browser, and leaves it only in the `Authorization` header. */
import { type Context, createContext } from "preact";
import { useContext } from "preact/hooks";
import { Heddle } from "../client/heddle.ts";
import type { Identity } from "../protocol/schemas/tokens.ts";

export interface Credentials {
  readonly token: string;
  readonly cluster: string;
}

export interface Session {
  readonly heddle: Heddle;
  readonly cluster: string;
  readonly identity: Identity;
  /** `reason` is shown beside the form for signing in again. */
  signOut(reason?: string): void;
}

const KEY = "heddle.credentials";

export const SessionContext: Context<Session> = createContext<Session>(undefined as never);

export function useSession(): Session {
  return useContext(SessionContext);
}

export function connect({ token, cluster }: Credentials): Heddle {
  // A page that polls says at once that the server is away, and tries again by itself.
  return new Heddle({ url: location.origin, token, cluster, retryMs: 0 });
}

export function savedCredentials(): Credentials | undefined {
  return JSON.parse(localStorage.getItem(KEY) ?? "null") ?? undefined;
}

export function saveCredentials(credentials: Credentials | undefined): void {
  if (credentials === undefined) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, JSON.stringify(credentials));
}

export function onChangeInOtherTab(follow: (credentials: Credentials | undefined) => void): void {
  addEventListener("storage", ({ key }) => key === KEY && follow(savedCredentials()));
}

/** Those of a link such as `heddle dashboard` prints, which then leave the address bar and the tab's history. */
export function takeLinkedCredentials(): Credentials | undefined {
  const link = new URLSearchParams(location.hash.slice(1));
  const token = link.get("token");
  if (token === null) return undefined;
  history.replaceState(null, "", "#/");
  return { token, cluster: link.get("cluster") ?? "default" };
}
