/** Enrolling, reading and removing nodes. */

import { nodeStateOf } from "../../core/cluster/ledger/room.ts";
import { enrol, removeNode } from "../../core/cluster/nodes/nodes.ts";
import { applyChange, type NodeChange, previewChange, resizing } from "../../core/cluster/nodes/shrink.ts";
import type { Node } from "../../core/cluster/state.ts";
import { nodeView } from "../../core/cluster/views.ts";
import { isRefusal, notFound, type Refusal } from "../../protocol/problems.ts";
import type { Node as NodeView } from "../../protocol/schemas/nodes.ts";
import type { DrainRequest } from "../../protocol/schemas/shrink.ts";
import type { Issued } from "../../protocol/schemas/tokens.ts";
import type { AuditEvent, Fields } from "../log.ts";
import { sign } from "../tokens.ts";
import { answer, type Context, type Decision, type Operations, page } from "./operation.ts";

export const nodeRoutes: Operations<
  "enrolNode" | "listNodes" | "getNode" | "removeNode" | "resizeNode" | "drainNode" | "undrainNode" | "openSocket"
> = {
  enrolNode({ store: { cluster }, caller: { token }, env, audit }, { cluster: name, body, idempotency }): Decision {
    const key = idempotency && `${token?.id} ${idempotency.digest} ${idempotency.key}`;
    const freshId = crypto.randomUUID();
    const namesake = cluster.nodesByName.get(body.name);
    const node = enrol(cluster, freshId, body, token?.tenants ?? "*", key);
    if (isRefusal(node)) return node;
    const { id } = node.record;
    if (id === freshId) audit("node.enrolled", { ...nodeFields(node), replaces: namesake?.record.id });
    return async () =>
      answer({ id, token: await sign(env, name, { role: "node", id, name: body.name }) } satisfies Issued);
  },

  listNodes({ store: { cluster, survey } }, { query: { state, label, limit, cursor = "" } }): Decision {
    const nodes = cluster.nodesByName
      .after(cursor)
      .filter((node) => state === undefined || state === nodeStateOf(node))
      .filter(
        ({ record }) =>
          label === undefined || Object.entries(record.labels).some(([key, value]) => `${key}=${value}` === label),
      );
    const view = (node: Node): NodeView => ({ ...nodeView(node), used: survey.useOf(node) });
    return () => answer(page(nodes, limit, ({ record }) => record.name, view));
  },

  getNode({ store: { cluster, survey } }, { target }): Decision {
    const node = cluster.nodesByName.get(target);
    if (node === undefined) return notFound("node", target);
    return () => {
      const { cpu, memory } = node.policy;
      const view: NodeView = { ...nodeView(node), used: survey.useOf(node), lending: { cpu, memory } };
      return { ...answer(view), node: node.record.id };
    };
  },

  removeNode({ store: { cluster }, delivered, audit }, { target }): Decision {
    const node = cluster.nodesByName.get(target);
    if (node === undefined) return notFound("node", target);
    removeNode(cluster, node);
    audit("node.removed", nodeFields(node));
    return async () => {
      // By the time of the reply its socket is closed and its token is refused.
      await delivered(node.record.id);
      return answer(nodeView(node));
    };
  },

  resizeNode(context, { target, body }): Decision {
    return shrink(context, "node.resized", target, body, (node) => resizing(node, body.resources));
  },

  drainNode(context, { target, body }): Decision {
    const { caller } = context;
    const { cluster } = context.store;
    // A machine may bring its drain forward, but not put off one that an admin has ordered.
    const orderedAt = caller.token === undefined ? cluster.nodesByName.get(target)?.record.emptyBy : undefined;
    const deadlineMs =
      orderedAt === undefined ? body.deadlineMs : Math.min(orderedAt - cluster.now, body.deadlineMs ?? Infinity);
    return shrink(context, "node.draining", target, { ...body, deadlineMs }, () => ({ isDraining: true }));
  },

  undrainNode(context, { target }): Decision {
    return shrink(context, "node.undrained", target, {}, () => ({ isDraining: false }));
  },

  /** That the node is still enrolled was checked with its token. */
  openSocket(): Decision {
    return () => answer({});
  },
};

function nodeFields({ record: { name, id, capacity } }: Node): Fields {
  return { node: name, nodeId: id, cpuMillis: capacity.cpuMillis, memoryMiB: capacity.memoryMiB, gpus: capacity.gpus };
}

function shrink(
  { store: { cluster }, audit }: Context,
  event: AuditEvent,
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
  audit(event, { ...nodeFields(node), deadlineAt });
  return () => answer({ ...plan, node: nodeView(node) });
}
