/** Enrolling, reading and removing nodes. */

import { nodeStateOf } from "../../core/cluster/ledger/room.ts";
import { enrol, removeNode } from "../../core/cluster/nodes/nodes.ts";
import { applyChange, type NodeChange, previewChange, resizing } from "../../core/cluster/nodes/shrink.ts";
import type { Cluster, Node } from "../../core/cluster/state.ts";
import { nodeView } from "../../core/cluster/views.ts";
import { isRefusal, type Refusal } from "../../protocol/problems.ts";
import type { DrainRequest } from "../../protocol/schemas/shrink.ts";
import type { Issued } from "../../protocol/schemas/tokens.ts";
import { sign } from "../tokens.ts";
import { notFound } from "./access.ts";
import { answer, type Decision, type Operations, page } from "./operation.ts";

export const nodeRoutes: Operations<
  "enrolNode" | "listNodes" | "getNode" | "removeNode" | "resizeNode" | "drainNode" | "undrainNode" | "openSocket"
> = {
  enrolNode({ store: { cluster }, caller: { token }, env }, { cluster: name, body, idempotency }): Decision {
    const key = idempotency && `${token?.id} ${idempotency.digest} ${idempotency.key}`;
    const node = enrol(cluster, crypto.randomUUID(), body, token?.tenants ?? "*", key);
    if (isRefusal(node)) return node;
    const { id } = node.record;
    return async () =>
      answer({ id, token: await sign(env, name, { role: "node", id, name: body.name }) } satisfies Issued);
  },

  listNodes({ store: { cluster } }, { query: { state, limit, cursor = "" } }): Decision {
    const nodes = cluster.nodesByName
      .after(cursor)
      .filter((node) => state === undefined || state === nodeStateOf(node));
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

  resizeNode({ store: { cluster } }, { target, body }): Decision {
    return shrink(cluster, target, body, (node) => resizing(node, body.resources));
  },

  drainNode({ store: { cluster }, caller }, { target, body }): Decision {
    // A machine may bring its drain forward, but not put off one that an admin has ordered.
    const orderedAt = caller.token === undefined ? cluster.nodesByName.get(target)?.record.emptyBy : undefined;
    const deadlineMs =
      orderedAt === undefined ? body.deadlineMs : Math.min(orderedAt - cluster.now, body.deadlineMs ?? Infinity);
    return shrink(cluster, target, { ...body, deadlineMs }, () => ({ isDraining: true }));
  },

  undrainNode({ store: { cluster } }, { target }): Decision {
    return shrink(cluster, target, {}, () => ({ isDraining: false }));
  },

  /** That the node is still enrolled was checked with its token. */
  openSocket(): Decision {
    return () => answer({});
  },
};

function shrink(
  cluster: Cluster,
  name: string,
  { deadlineMs, dryRun }: DrainRequest,
  changeOf: (node: Node) => NodeChange | Refusal,
): Decision {
  const node = cluster.nodesByName.get(name);
  if (node === undefined) return notFound("node", name);
  const change = changeOf(node);
  if (isRefusal(change)) return change;
  const deadlineAt = deadlineMs === undefined ? undefined : cluster.now + deadlineMs;
  if (dryRun) return () => answer(previewChange(cluster, node, change, deadlineAt));
  const plan = applyChange(cluster, node, change, deadlineAt);
  return () => answer({ ...plan, node: nodeView(node) });
}
