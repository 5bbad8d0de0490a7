/**
 * Who is signed in. The cluster is part of the page's address, and this browser keeps a token for each. A token leaves
 * it only in the `Authorization` header.
 */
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

export const DEFAULT_CLUSTER = "default";

export const SessionContext: Context<Session> = createContext<Session>(undefined as never);

export function useSession(): Session {
  return useContext(SessionContext);
}

export function connect({ token, cluster }: Credentials): Heddle {
  // A page that polls says at once that the server is away, and tries again by itself.
  return new Heddle({ url: location.origin, token, cluster, retryMs: 0 });
}

export function addressedCluster(): string {
  return new URLSearchParams(location.search).get("cluster") || DEFAULT_CLUSTER;
}

function storageKey(): string {
  return `heddle.token.${addressedCluster()}`;
}

export function savedCredentials(): Credentials | undefined {
  const token = localStorage.getItem(storageKey());
  return token === null ? undefined : { token, cluster: addressedCluster() };
}

/** Makes their cluster the addressed one. */
export function saveCredentials({ token, cluster }: Credentials): void {
  if (cluster !== addressedCluster()) {
    // An id in the old address would name something else here.
    const search = cluster === DEFAULT_CLUSTER ? "" : `?${new URLSearchParams({ cluster })}`;
    history.replaceState(null, "", `${location.pathname}${search}#/`);
  }
  localStorage.setItem(storageKey(), token);
}

export function forgetCredentials(): void {
  localStorage.removeItem(storageKey());
}

export function onChangeInOtherTab(follow: (credentials: Credentials | undefined) => void): void {
  addEventListener("storage", ({ key }) => key === storageKey() && follow(savedCredentials()));
}

/** Those of a link such as `heddle dashboard` prints, which then leave the address bar and the tab's history. */
export function takeLinkedCredentials(): Credentials | undefined {
  const link = new URLSearchParams(location.hash.slice(1));
  const token = link.get("token");
  if (token === null) return undefined;
  history.replaceState(null, "", "#/");
  return { token, cluster: link.get("cluster") ?? DEFAULT_CLUSTER };
}
