/** Who a token speaks for right now, and what they may see. What belongs to another tenant does not exist for them. */
import { type AttemptClaim, checkAttempt, fenced } from "../../core/cluster/apps/attempts.ts";
import type { TokenRecord } from "../../core/cluster/records.ts";
import type { App } from "../../core/cluster/state.ts";
import { appId, appSerial } from "../../protocol/ids.ts";
import { notFound, type Refusal, refuse } from "../../protocol/problems.ts";
import type { App as AppView } from "../../protocol/schemas/apps.ts";
import type { Env } from "../env.ts";
import type { Store } from "../storage/store.ts";
import { acceptedSecrets, type Bearer, ROOT } from "../tokens.ts";

export interface Caller {
  readonly token?: TokenRecord;
  /** The only tenant whose work it may see. */
  readonly tenant?: string;
  /** For a master: the only application that it may see, and its attempt. */
  readonly master?: AttemptClaim & { readonly app: number };
}

export const NODE_REMOVED = refuse("node-removed", "this node was removed, or its name was enrolled again; enrol anew");

const ROOT_TOKEN: TokenRecord = { ...ROOT, name: "root", createdAt: 0 };

export function identify({ cluster }: Store, { claims, secret }: Bearer, env: Env): Caller | Refusal {
  // Either this object or the Worker that admitted the call has an older deployment's secrets. The next try tells which.
  if (!acceptedSecrets(env).includes(secret)) return refuse("unavailable", "the secret is being changed");
  if (claims.role === "attempt") return { master: claims };
  if (claims.role === "node") return cluster.nodes.has(claims.id) ? {} : NODE_REMOVED;
  const token = claims.id === ROOT.id ? ROOT_TOKEN : cluster.tokens.get(claims.id);
  if (token === undefined) return refuse("unauthenticated", "this token has been revoked; ask an admin for another");
  if (token.tenant !== undefined && !cluster.root.children.has(token.tenant)) {
    return refuse("forbidden", `this token's tenant, "${token.tenant}", is no longer in the configuration`);
  }
  return { token, tenant: token.tenant };
}

/** For the log: the id of the token, or of the node, that made a call. */
export function actorOf({ claims }: Bearer): string {
  return claims.role === "attempt" ? appId(claims.app) : claims.id;
}

/** Refuses a master whose attempt has ended. The last one may still read what became of its application. */
export function checkMaster({ cluster, apps }: Store, { master }: Caller): Refusal | undefined {
  if (master === undefined) return undefined;
  const app = cluster.apps.get(master.app);
  if (app !== undefined) return checkAttempt(app, master);
  return apps.find(master.app)?.attempt === master.attempt ? undefined : fenced(master.attempt);
}

export function maySee({ tenant, master }: Caller, owner: string, app: number): boolean {
  return (tenant ?? owner) === owner && (master?.app ?? app) === app;
}

export type FoundApp =
  { id: number; live: App; finished?: undefined } | { id: number; live?: undefined; finished: AppView };

export function findApp(store: Store, caller: Caller, target: string | number): FoundApp | Refusal {
  const id = typeof target === "number" ? target : appSerial(target);
  const live = store.cluster.apps.get(id);
  if (live !== undefined && maySee(caller, live.record.tenant, id)) return { id, live };
  const finished = live === undefined ? store.apps.find(id) : undefined;
  if (finished !== undefined && maySee(caller, finished.tenant, id)) return { id, finished };
  return notFound("application", typeof target === "number" ? appId(target) : target);
}
