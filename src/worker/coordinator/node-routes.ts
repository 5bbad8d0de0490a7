/** Enrolling, reading and removing nodes. */
import { enrol, removeNode } from "../../core/cluster/nodes.ts";
import type { Cluster } from "../../core/cluster/state.ts";
import { checkTenants } from "../../core/cluster/tenants.ts";
import { nodeView } from "../../core/cluster/views.ts";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import type { Tenants } from "../../protocol/schemas/nodes.ts";
import type { Issued } from "../../protocol/schemas/tokens.ts";
import { sign } from "../tokens.ts";
import { notFound } from "./access.ts";
import { answer, type Decision, type Operations, page } from "./operation.ts";

export const nodeRoutes: Operations<"enrolNode" | "listNodes" | "getNode" | "removeNode" | "openSocket"> = {
  enrolNode({ store: { cluster }, caller: { token }, env }, { cluster: name, body, idempotency }): Decision {
    const tenants = tenantsServed(cluster, token?.tenants ?? "*", body.tenants);
    if (isRefusal(tenants)) return tenants;
    const node = enrol(cluster, crypto.randomUUID(), body, tenants, idempotency && `${token?.id} ${idempotency.key}`);
    if (isRefusal(node)) return node;
    const { id } = node.record;
    return async () =>
      answer({ id, token: await sign(env, name, { role: "node", id, name: body.name }) } satisfies Issued);
  },

  listNodes({ store: { cluster } }, { query: { state, limit, cursor = "" } }): Decision {
    const nodes = cluster.nodesByName.after(cursor).filter(({ record }) => (state ?? record.state) === record.state);
    return () => answer(page(nodes, limit, ({ record }) => record.name, nodeView));
  },

  getNode({ store: { cluster } }, { target }): Decision {
    const node = cluster.nodesByName.get(target);
    return node === undefined ? notFound("node", target) : () => ({ ...answer(nodeView(node)), node: node.record.id });
  },

  removeNode({ store: { cluster }, delivered }, { target }): Decision {
    const node = cluster.nodesByName.get(target);
    if (node === undefined) return notFound("node", target);
    removeNode(cluster, node);
    return async () => {
      // By the time of the reply its socket is closed and its token is refused.
      await delivered(node.record.id);
      return answer(nodeView(node));
    };
  },

  /** That the node is still enrolled was checked with its token. */
  openSocket(): Decision {
    return () => answer({});
  },
};

function tenantsServed(cluster: Cluster, allowed: Tenants, asked: Tenants | undefined): Tenants | Refusal {
  if (asked === undefined) return allowed;
  if (allowed !== "*" && (asked === "*" || asked.some((tenant) => !allowed.includes(tenant)))) {
    return refuse("forbidden", `tenants: this token enrols machines for ${allowed.join(", ")} only`, "tenants");
  }
  return checkTenants(cluster, asked) ?? asked;
}
