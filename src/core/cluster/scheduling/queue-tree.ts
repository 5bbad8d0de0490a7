/** The tree of tenants and queues that a configuration describes, and how names find their way in it. */
import { dimensionsOf, overlay } from "../../../protocol/dimensions.ts";
import { isRefusal, notFound, type Refusal, refuse } from "../../../protocol/problems.ts";
import { minOf } from "../../../protocol/promises.ts";
import { NOTHING } from "../../../protocol/resources.ts";
import type { Config } from "../../../protocol/schemas/config.ts";
import type { Tenants } from "../../../protocol/schemas/nodes.ts";
import type { QueueConfig } from "../../../protocol/schemas/queues.ts";
import { FitTree } from "../../structures/fit-tree.ts";
import { EMPTY_ACCOUNT } from "../ledger/account.ts";
import type { Queue } from "../state.ts";

/** The tenant that every cluster has, and the queue that work goes to when it names none. */
export const DEFAULT = "default";

const PLAIN: QueueConfig = { weight: 1, min: {}, max: {}, opportunisticMax: {}, queues: {} };

export function buildQueues({ tenants, policy }: Config): Queue {
  let serial = 0;
  const build = (name: string, config: QueueConfig, parent: Queue | undefined): Queue => {
    const lineage: Queue[] = [];
    const queue: Queue = {
      ...EMPTY_ACCOUNT,
      name,
      path: parent?.parent === undefined ? name : `${parent.path}/${name}`,
      serial: serial++,
      parent,
      lineage,
      children: new Map(),
      weight: config.weight,
      min: parent === undefined ? [] : minOf(config).filter(({ amount }) => amount > 0),
      max: {
        guaranteed: dimensionsOf(config.max),
        opportunistic: overlay(dimensionsOf(config.max), dimensionsOf(config.opportunisticMax)),
      },
      order: config.order ?? parent?.order ?? "fair",
      preemptionGraceMs: config.preemptionGrace ?? parent?.preemptionGraceMs ?? policy.preemptionGrace,
      maxLeaseMs: Math.min(config.maxLease ?? Infinity, parent?.maxLeaseMs ?? Infinity),
      apps: new Set(),
      lines: { guaranteed: new FitTree(), opportunistic: new FitTree() },
      wants: NOTHING,
      activeWeight: 0,
      isActive: false,
    };
    lineage.push(queue, ...(parent?.lineage ?? []));
    for (const [childName, child] of Object.entries(config.queues))
      queue.children.set(childName, build(childName, child, queue));
    return queue;
  };
  return build("", { ...PLAIN, queues: { ...tenants, [DEFAULT]: tenants[DEFAULT] ?? PLAIN } }, undefined);
}

/** Each before its children. */
export function* descendants(queue: Queue): Generator<Queue, undefined> {
  for (const child of queue.children.values()) {
    yield child;
    yield* descendants(child);
  }
}

export function leavesOf(queue: Queue): Queue[] {
  return [queue, ...descendants(queue)].filter(({ children }) => children.size === 0);
}

export function queueAt(root: Queue, path: string): Queue | undefined {
  return path.split("/").reduce<Queue | undefined>((queue, name) => queue?.children.get(name), root);
}

/** How an application names its queue: the path below the tenant. A tenant without queues is its own `default`. */
export function nameInTenant({ path }: Queue): string {
  return path.split("/").slice(1).join("/") || DEFAULT;
}

/** The leaf that `name` means. A queue with children stands for its `default`. */
export function leafNamed(tenant: Queue, name: string): Queue | undefined {
  if (tenant.children.size === 0) return name === DEFAULT ? tenant : undefined;
  let queue = queueAt(tenant, name.replaceAll(".", "/"));
  while (queue !== undefined && queue.children.size > 0) queue = queue.children.get(DEFAULT);
  return queue;
}

/** The queue for a submission. With no name, that is the tenant's `default` or else its only one. */
export function chooseQueue(tenant: Queue, name: string | undefined): Queue | Refusal {
  const leaf = leafNamed(tenant, name ?? DEFAULT);
  if (leaf !== undefined) return leaf;
  const leaves = leavesOf(tenant);
  if (name === undefined && leaves.length === 1) return leaves[0] as Queue;
  const known = leaves.slice(0, 20).map(nameInTenant).join(", ") + (leaves.length > 20 ? ", …" : "");
  const problem = name === undefined ? "has no default queue" : `has no queue ${JSON.stringify(name)} that takes work`;
  return refuse("invalid-request", `queue: tenant "${tenant.name}" ${problem}; choose from ${known}`, "queue");
}

export function findTenant(root: Queue, name: string, field: string): Queue | Refusal {
  const tenant = root.children.get(name);
  if (tenant !== undefined) return tenant;
  const { detail, missing } = notFound("tenant", name, "add it to the configuration first");
  return { ...refuse("invalid-request", `${field}: ${detail}`, field), missing };
}

export function checkTenants(root: Queue, tenants: Tenants): Refusal | undefined {
  return tenants === "*"
    ? undefined
    : tenants.map((name, i) => findTenant(root, name, `tenants[${i}]`)).find(isRefusal);
}
