/** Reading containers, live and finished. */
import type { Container } from "../../core/cluster/records.ts";
import { appOf, type Cluster, present } from "../../core/cluster/state.ts";
import { containerView, stateOf } from "../../core/cluster/views.ts";
import { containerSerial } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { hasFailed } from "../../protocol/outcomes.ts";
import { isRefusal, notFound, type Refusal } from "../../protocol/problems.ts";
import type { Page } from "../../protocol/schemas/common.ts";
import type { ContainersQuery, Container as ContainerView } from "../../protocol/schemas/containers.ts";
import type { Owned, Walk } from "../storage/container-history.ts";
import { findApp, maySee } from "./access.ts";
import { answer, type Context, type Decision, type Operations, page, readCursor } from "./operation.ts";

/** What the Worker needs to know to read a container's output. */
export interface LogSource {
  /** Absent if the machine is lost or removed. */
  node?: string;
  tenant: string;
  isLaunched: boolean;
  hasStarted: boolean;
  isFinished: boolean;
  tail?: { offset: number; data: string };
}

export const containerRoutes: Operations<"listContainers" | "getContainer" | "readLogs"> = {
  listContainers(context, { query }): Decision {
    const { store, caller } = context;
    const sign = query.order === "newest" ? -1 : 1;
    const after = readCursor(query.cursor, sign > 0 ? 0 : -Number.MAX_SAFE_INTEGER);
    if (isRefusal(after)) return after;
    const target = query.app ?? caller.master?.app;
    const app = target === undefined ? undefined : findApp(store, caller, target);
    return isRefusal(app) ? app : () => answer(listContainers(context, query, app?.id, { sign, after }));
  },

  getContainer(context, { target }): Decision {
    return () => {
      const found = findContainer(context, target);
      if (isRefusal(found)) return found;
      const { container } = found;
      const isRunning = container.startedAt !== undefined && container.state !== "finished";
      return { ...answer(containerView(container)), node: isRunning ? container.host.id : undefined };
    };
  },

  readLogs(context, { target, query: { stream = "stdout" } }): Decision {
    return () => {
      const found = findContainer(context, target);
      if (isRefusal(found)) return found;
      const { id, host, launch, startedAt, state } = found.container;
      const { cluster, containers } = context.store;
      const tails = state === "finished" ? containers.tailsOf(id) : undefined;
      return answer({
        node: (cluster.nodes.get(host.id)?.record.state ?? "lost") === "lost" ? undefined : host.id,
        tenant: found.tenant,
        isLaunched: launch !== undefined,
        hasStarted: startedAt !== undefined,
        isFinished: state === "finished",
        tail: tails && (tails[stream] ?? { offset: 0, data: "" }),
      } satisfies LogSource);
    };
  },
};

function owned(cluster: Cluster, container: Container): Owned {
  return { container, tenant: appOf(cluster, container).record.tenant };
}

function findContainer({ store, caller }: Context, target: string): Owned | Refusal {
  const id = containerSerial(target);
  const live = store.cluster.containers.get(id);
  const found = live === undefined ? store.containers.find(id) : owned(store.cluster, live);
  return found !== undefined && maySee(caller, found.tenant, found.container.app)
    ? found
    : notFound("container", target);
}

function listContainers(
  { store, caller }: Context,
  query: ContainersQuery,
  app: number | undefined,
  walk: Walk,
): Page<ContainerView> {
  const { cluster } = store;
  const { node, state, ask, index, failed, limit = LIMITS.itemsPerPage } = query;
  const matches = ({ container, tenant }: Owned): boolean =>
    maySee(caller, tenant, container.app) &&
    (app ?? container.app) === container.app &&
    (node ?? container.host.name) === container.host.name &&
    (ask ?? container.ask) === container.ask &&
    (index ?? container.index) === container.index &&
    (failed === undefined || failed === (container.outcome !== undefined && hasFailed(container.outcome))) &&
    (state === undefined || state === "live" || state === stateOf(container));

  // Each of these holds its ids in rising order.
  const holder =
    app !== undefined ? cluster.apps.get(app) : node !== undefined ? cluster.nodesByName.get(node) : cluster;
  const ids = (failed ? undefined : holder)?.containers.keys() ?? [];
  const rankOf = ({ id }: Container): number => walk.sign * id;
  const live = Iterator.from(walk.sign > 0 ? ids : [...ids].reverse())
    .filter((id) => walk.sign * id > walk.after)
    .map((id) => present(cluster.containers.get(id)))
    .filter((container) => matches(owned(cluster, container)))
    .take(limit + 1);
  const { found, through } =
    state === undefined || state === "finished"
      ? store.containers.list(app, walk, limit, matches)
      : { found: [], through: Infinity };
  const sorted = [...live, ...found]
    .filter((container) => rankOf(container) <= through)
    .sort((a, b) => rankOf(a) - rankOf(b));
  const { items, next } = page(sorted, limit, (container) => String(rankOf(container)), containerView);
  return { items, next: next ?? (through === Infinity ? undefined : String(through)) };
}
