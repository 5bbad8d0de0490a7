/** Enrolling, reading and removing nodes. */
import { enrol, removeNode } from "../../core/cluster/nodes.ts";
import { nodeView } from "../../core/cluster/views.ts";
import { isRefusal } from "../../protocol/problems.ts";
import type { Issued } from "../../protocol/schemas/tokens.ts";
import { sign } from "../tokens.ts";
import { notFound } from "./access.ts";
import { answer, type Decision, type Operations, page } from "./operation.ts";

export const nodeRoutes: Operations<"enrolNode" | "listNodes" | "getNode" | "removeNode" | "openSocket"> = {
  enrolNode({ store: { cluster }, caller: { token }, env }, { cluster: name, body, idempotency }): Decision {
    const key = idempotency && `${token?.id} ${idempotency.digest} ${idempotency.key}`;
    const node = enrol(cluster, crypto.randomUUID(), body, token?.tenants ?? "*", key);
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
