/** Submitting, reading and ending applications, and registering their masters. */
import { conclude } from "../../core/cluster/apps/apps.ts";
import { register } from "../../core/cluster/apps/attempts.ts";
import { submit } from "../../core/cluster/apps/submit.ts";
import { explain } from "../../core/cluster/scheduling/explain.ts";
import { DEFAULT, queueAt } from "../../core/cluster/scheduling/queue-tree.ts";
import { containersOf, isConcluded, type Queue } from "../../core/cluster/state.ts";
import { appView, askViews, containerView } from "../../core/cluster/views.ts";
import { appSerial, MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import type { AppsQuery, App as AppView, Registration } from "../../protocol/schemas/apps.ts";
import type { Page } from "../../protocol/schemas/common.ts";
import type { Listed } from "../storage/app-history.ts";
import { ATTEMPT_LIFE_S, sign } from "../tokens.ts";
import { type Caller, type FoundApp, findApp } from "./access.ts";
import { answer, type Context, type Decision, type Operations, readCursor } from "./operation.ts";

/** A page ends early once it shows this many asks, which bounds the size of a reply. */
const ASKS_PER_PAGE = 10_000;

export const appRoutes: Operations<
  "submitApp" | "listApps" | "getApp" | "explainApp" | "cancelApp" | "finishApp" | "register"
> = {
  submitApp(context, { body, idempotency }): Decision {
    const { store, caller } = context;
    const tenant = body.tenant ?? caller.tenant ?? DEFAULT;
    const foreign = checkOwnTenant(caller, tenant);
    if (foreign !== undefined) return foreign;
    const earlier = idempotency && store.apps.submittedWith(tenant, idempotency.key);
    if (earlier !== undefined) {
      if (earlier.digest === idempotency?.digest) return show(context, earlier.app);
      return refuse("key-reused", "this Idempotency-Key was used for a different submission; choose a new one");
    }
    const app = submit(store.cluster, tenant, body);
    if (isRefusal(app)) return app;
    if (idempotency !== undefined) store.apps.rememberKey(app.record.id, tenant, idempotency.key, idempotency.digest);
    return show(context, app.record.id);
  },

  listApps(context, { query }): Decision {
    const before = readCursor(query.cursor, Number.MAX_SAFE_INTEGER);
    if (isRefusal(before)) return before;
    return checkOwnTenant(context.caller, query.tenant) ?? (() => answer(listApps(context, query, before)));
  },

  getApp(context, { target }): Decision {
    return show(context, target);
  },

  explainApp({ store, caller }, { target }): Decision {
    return () => {
      const found = findApp(store, caller, target);
      if (isRefusal(found)) return found;
      return answer(
        found.live === undefined ? { app: found.finished.id, asks: [], more: 0 } : explain(store.cluster, found.live),
      );
    };
  },

  cancelApp(context, { target }): Decision {
    const found = findApp(context.store, context.caller, target);
    if (isRefusal(found)) return found;
    if (found.live !== undefined) conclude(context.store.cluster, found.live, "cancelled");
    return show(context, found.id);
  },

  finishApp(context, { target, body: { state, message } }): Decision {
    const { store, caller } = context;
    const found = findApp(store, caller, target);
    if (isRefusal(found)) return found;
    if (found.live !== undefined && !isConcluded(found.live)) {
      conclude(store.cluster, found.live, state, message, caller.master !== undefined);
    } else if (viewOf(found).state !== state) {
      return alreadyFinished(found);
    }
    return show(context, found.id);
  },

  register({ store, caller, env }, { cluster: name, target, idempotency }): Decision {
    const found = findApp(store, caller, target);
    if (isRefusal(found)) return found;
    const { live } = found;
    if (live === undefined) return alreadyFinished(found);
    const refusal = register(store.cluster, live, caller.master, idempotency?.key);
    if (refusal !== undefined) return refusal;
    return async () => {
      const { id, tenant, attempt, acknowledged, master } = live.record;
      const containers = containersOf(store.cluster, live).filter(({ ask }) => ask !== MASTER_ASK);
      const state = {
        attempt: attempt.number,
        cursor: acknowledged,
        containers: containers.map(containerView),
        asks: askViews(live),
      };
      const claims = { role: "attempt", app: id, tenant, attempt: attempt.number, launch: master?.container } as const;
      return answer({ ...state, token: await sign(env, name, claims, ATTEMPT_LIFE_S) } satisfies Registration);
    };
  },
};

function viewOf({ live, finished }: FoundApp): AppView {
  return live === undefined ? finished : appView(live);
}

/** Looks again after the commit, by which time the application may have left memory. */
function show({ store, caller }: Context, target: string | number): Decision {
  return () => {
    const found = findApp(store, caller, target);
    return isRefusal(found) ? found : answer(viewOf(found));
  };
}

function alreadyFinished(found: FoundApp): Refusal {
  return refuse("app-finished", `the application has already finished as ${viewOf(found).state}`);
}

function checkOwnTenant({ tenant: own }: Caller, tenant: string | undefined): Refusal | undefined {
  if (own === undefined || tenant === undefined || tenant === own) return undefined;
  return refuse("forbidden", `tenant: this token is for tenant "${own}"`, "tenant");
}

function listApps({ store, caller }: Context, query: AppsQuery, before: number): Page<AppView> {
  const { tenant = caller.tenant, state, limit = LIMITS.itemsPerPage } = query;
  const matches = filterOf(store.cluster.root, query);
  const live = store.cluster.apps
    .values()
    .map(({ record }) => record)
    .filter((app) => app.id < before && (tenant ?? app.tenant) === app.tenant && matches(app));
  const mayHaveFinished = state !== "live" && state !== "pending" && state !== "running";
  const { found, through } = mayHaveFinished
    ? store.apps.list(tenant, before, limit, matches)
    : { found: [], through: 0 };
  const ids = [...live.map(({ id }) => id), ...found].filter((id) => id >= through).sort((a, b) => b - a);

  const items: AppView[] = [];
  let asks = 0;
  for (const [position, id] of ids.entries()) {
    if (items.length === limit || asks >= ASKS_PER_PAGE) return { items, next: String(ids[position - 1]) };
    const view = viewOf(findApp(store, caller, id) as FoundApp);
    items.push(view);
    asks += view.asks.length;
  }
  return { items, next: through === 0 ? undefined : String(through) };
}

function filterOf(root: Queue, { state = "live", queue = "", search = "" }: AppsQuery): (app: Listed) => boolean {
  const folded = (text: string): string => text.normalize().toLowerCase();
  const sought = folded(search.trim());
  const soughtId = appSerial(sought);
  // As in a submission, a path may be written with dots.
  const spelt = (path: string): string => (path.match(/[^./\s]+/g) ?? []).map((name) => `${name}/`).join("");
  const prefix = spelt(queue);
  // It may begin with its tenant, unless that tenant has a queue of just this path, as `default` often has.
  const isOwnPath = (tenant: string): boolean => queueAt(root, `${tenant}/${prefix.slice(0, -1)}`) !== undefined;
  const isWithin = ({ tenant, queue }: Listed): boolean =>
    `${queue}/`.startsWith(prefix) || (spelt(`${tenant}/${queue}`).startsWith(prefix) && !isOwnPath(tenant));
  return (app) =>
    (state === "live" || state === app.state) &&
    isWithin(app) &&
    (sought === "" || app.id === soughtId || folded(app.name).includes(sought));
}
