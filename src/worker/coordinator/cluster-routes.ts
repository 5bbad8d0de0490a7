/** The cluster's totals, its configuration and its tokens. */
import { configure } from "../../core/cluster/configure.ts";
import { hasNeighbours } from "../../core/cluster/ledger/places.ts";
import type { TokenRecord } from "../../core/cluster/records.ts";
import { checkTenants, findTenant } from "../../core/cluster/scheduling/queue-tree.ts";
import { type Cluster, present } from "../../core/cluster/state.ts";
import { queueViews } from "../../core/cluster/views.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRefusal, notFound, refuse } from "../../protocol/problems.ts";
import type { ClusterHistory } from "../../protocol/schemas/cluster.ts";
import type { ConfigDocument } from "../../protocol/schemas/config.ts";
import type { Identity, Issued, Token } from "../../protocol/schemas/tokens.ts";
import type { Answer, Call } from "../env.ts";
import type { Fields } from "../log.ts";
import { sign } from "../tokens.ts";
import { answer, type Context, type Decision, type Operations, page } from "./operation.ts";
import { totalsOf, vitalsOf } from "./vitals.ts";

type Names =
  | "getCluster"
  | "getHistory"
  | "getMetrics"
  | "whoami"
  | "listQueues"
  | "getConfig"
  | "putConfig"
  | "createToken"
  | "listTokens"
  | "revokeToken";

export const clusterRoutes: Operations<Names> & { hasNeighbours(context: Context, call: Call): Decision } = {
  /** No route leads here: the Worker asks, to know whether a tenant's request rate is limited. */
  hasNeighbours({ store: { cluster } }, { target }): Decision {
    return () => answer(hasNeighbours(cluster, target));
  },

  getCluster(context): Decision {
    return () => answer(totalsOf(context));
  },

  getHistory({ store: { survey } }, { query: { since } }): Decision {
    return () => answer({ items: survey.history(since) } satisfies ClusterHistory);
  },

  /** The Worker turns these into text, which spares the coordinator most of the work. */
  getMetrics(context): Decision {
    return () => answer(vitalsOf(context));
  },

  whoami({ caller }): Decision {
    const { id, role, name, tenant, tenants } = present(caller.token);
    return () => answer({ id, role, name, tenant, tenants } satisfies Identity);
  },

  listQueues({ store: { cluster }, caller }): Decision {
    return () => {
      const tenants = [...cluster.root.children.values()].filter(({ name }) => (caller.tenant ?? name) === name);
      return answer({ items: tenants.flatMap((tenant) => queueViews(cluster, tenant)) });
    };
  },

  getConfig({ store: { cluster } }): Decision {
    return () => configAnswer(cluster);
  },

  putConfig({ store: { cluster }, polls, audit }, { body, ifMatch, query: { dryRun } }): Decision {
    // A proxy that compresses the reply weakens its ETag, and people leave out the quotes.
    const versions = ifMatch?.split(",").map((tag) => tag.trim().replace(/^W\//, "").replaceAll('"', ""));
    const isCurrent =
      versions?.some((version) => version === "*" || version === String(cluster.settings.configVersion)) ?? true;
    const isRepeat =
      JSON.stringify(body) === JSON.stringify(cluster.settings.config) && cluster.settings.configVersion > 0;
    if (isRepeat) return () => configAnswer(cluster);
    if (!isCurrent) return refuse("config-changed", "read the configuration again, and make your edit to that");
    const refusal = configure(cluster, body as ConfigDocument, dryRun);
    if (refusal !== undefined) return refusal;
    if (dryRun) return () => ({ ...configAnswer(cluster), ...answer(body) });
    audit("config.changed", { version: cluster.settings.configVersion });
    polls.wakeAll();
    return () => configAnswer(cluster);
  },

  createToken({ store: { cluster }, env, audit }, { cluster: name, body, idempotency }): Decision {
    const key = idempotency && `${idempotency.digest} ${idempotency.key}`;
    let token = cluster.tokens.values().find((earlier) => key !== undefined && earlier.key === key);
    if (token === undefined) {
      const served =
        body.tenant === undefined
          ? checkTenants(cluster.root, body.tenants ?? "*")
          : findTenant(cluster.root, body.tenant, "tenant");
      if (isRefusal(served)) return served;
      if (cluster.tokens.size >= LIMITS.tokens)
        return refuse("limit-reached", `there are ${LIMITS.tokens} tokens; revoke some`);
      token = { ...body, id: `t-${crypto.getRandomValues(new Uint8Array(8)).toHex()}`, createdAt: cluster.now, key };
      cluster.tokens.set(token.id, token);
      cluster.changes.put("token", token.id, token);
      audit("token.created", tokenFields(token));
    }
    const { id, role, tenant } = token;
    return async () => answer({ id, token: await sign(env, name, { role, id, tenant }) } satisfies Issued);
  },

  listTokens({ store: { cluster } }, { query: { limit, cursor = "" } }): Decision {
    return () => answer(page(cluster.tokens.after(cursor), limit, ({ id }) => id, tokenView));
  },

  revokeToken({ store: { cluster }, polls, audit }, { target }): Decision {
    const token = cluster.tokens.get(target);
    if (token === undefined) return notFound("token", target);
    cluster.tokens.delete(target);
    cluster.changes.put("token", target, null);
    audit("token.revoked", tokenFields(token));
    // Each open poll checks its token again when it wakes.
    polls.wakeAll();
    return () => answer(tokenView(token));
  },
};

function configAnswer({ settings }: Cluster): Answer {
  return { ...answer(settings.config), etag: `"${settings.configVersion}"` };
}

function tokenFields({ id, name, role, tenant }: TokenRecord): Fields {
  return { tokenId: id, name, role, tenant };
}

function tokenView({ key: _, ...token }: TokenRecord): Token {
  return token;
}
