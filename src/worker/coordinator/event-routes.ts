/** `allocate` and `GET …/events`: the two calls that read events, and that may wait for them. */

import {
  allocateAsMaster,
  allocateAsOperator,
  changesSomething,
  standsInForMaster,
} from "../../core/cluster/apps/allocate.ts";
import { saveApp } from "../../core/cluster/apps/apps.ts";
import { hearMaster } from "../../core/cluster/apps/attempts.ts";
import { headroom } from "../../core/cluster/scheduling/admission.ts";
import { present } from "../../core/cluster/state.ts";
import { eventView } from "../../core/cluster/views.ts";
import { isRefusal, type Refusal, refuse } from "../../protocol/problems.ts";
import { NOTHING } from "../../protocol/resources.ts";
import type { AllocateReply } from "../../protocol/schemas/apps.ts";
import type { EventsReply } from "../../protocol/schemas/events.ts";
import type { Answer } from "../env.ts";
import { ATTEMPT_LIFE_S, sign } from "../tokens.ts";
import { type FoundApp, findApp } from "./access.ts";
import { answer, type Context, type Decision, type Operations } from "./operation.ts";
import type { Poll } from "./polls.ts";

interface Reading extends Poll {
  readonly after: number;
  readonly untilAt: number;
  /** The call has changed something, so it must not be answered with a refusal to wait. */
  readonly hasChanged?: boolean;
  readonly reply: (context: Context, found: FoundApp, events: EventsReply) => Answer | Promise<Answer>;
}

export const eventRoutes: Operations<"allocate" | "readEvents"> = {
  readEvents(context, { target, query: { after, waitMs = 0 } }): Decision {
    const { store, caller } = context;
    const found = findApp(store, caller, target);
    if (isRefusal(found)) return found;
    return (
      checkCursor(found, after) ??
      (() =>
        read(context, {
          app: found.id,
          after: after ?? store.events.horizon(found.id),
          untilAt: store.cluster.now + waitMs,
          isHeartbeat: caller.master !== undefined,
          reply: (_context, _found, events) => answer(events),
        }))
    );
  },

  allocate(context, { cluster: name, claims, isAgeing, target, body, bodyChars }): Decision {
    const { store, caller, env } = context;
    const { cluster } = store;
    const found = findApp(store, caller, target);
    if (isRefusal(found)) return found;
    const { live, finished } = found;
    const isMaster = caller.master !== undefined;
    const after = body.after ?? (isMaster && live !== undefined ? live.record.acknowledged : cursorOf(found));
    if (finished !== undefined && changesSomething(body) && !isMaster) {
      return refuse("app-finished", `the application has already finished as ${finished.state}`);
    }
    const refusal =
      checkCursor(found, after) ?? (live && (isMaster ? allocateAsMaster : allocateAsOperator)(cluster, live, body));
    if (refusal !== undefined) return refusal;

    const reply: Reading["reply"] = async ({ store: { cluster: latest } }, { live: app }, events) =>
      answer({
        ...events,
        headroom: app === undefined ? NOTHING : headroom(latest, app.queue),
        appliedSeq: (app ?? live)?.record.attempt.appliedSeq ?? 0,
        token: isMaster && isAgeing ? await sign(env, name, claims, ATTEMPT_LIFE_S) : undefined,
      } satisfies AllocateReply);
    const isHeartbeat = isMaster || (live !== undefined && standsInForMaster(live));
    return () =>
      read(context, {
        app: found.id,
        after,
        untilAt: cluster.now + (body.waitMs ?? 0),
        isHeartbeat,
        bodyChars,
        hasChanged: changesSomething(body),
        reply,
      });
  },
};

function cursorOf({ live, finished }: FoundApp): number {
  return live === undefined ? finished.cursor : live.record.cursor;
}

function checkCursor(found: FoundApp, after = 0): Refusal | undefined {
  const latest = cursorOf(found);
  return after <= latest ? undefined : refuse("invalid-request", `after: the latest cursor is ${latest}`, "after");
}

async function read(context: Context, reading: Reading): Promise<Answer | Refusal> {
  const { store, caller } = context;
  const { app, after, untilAt, reply } = reading;
  const found = findApp(store, caller, app);
  if (isRefusal(found)) return found;
  const hasNews = after < cursorOf(found);
  if (!hasNews && found.live !== undefined && untilAt > store.cluster.now) return wait(context, reading);
  const records = hasNews ? store.events.read(app, after) : [];
  if (records === undefined) {
    const detail = `the events after ${after} are no longer kept; read the application for its cursor, then its containers`;
    return refuse("cursor-expired", detail, "after");
  }
  const events = records.map((record, i) => eventView(record, after + i + 1));
  return reply(context, found, { cursor: after + events.length, events });
}

async function wait(context: Context, reading: Reading): Promise<Answer | Refusal> {
  const { polls, resume } = context;
  const { cluster } = context.store;
  const { app: id, untilAt, isHeartbeat } = reading;
  const app = present(cluster.apps.get(id));
  const heard = isHeartbeat ? app : undefined;
  const refusal = polls.refusalOf(cluster, app, reading);
  if (refusal !== undefined) return reading.hasChanged ? read(context, { ...reading, untilAt: 0 }) : refusal;
  if (heard !== undefined) heard.polls += 1;
  const woken = await polls.wait(app.record.tenant, reading, untilAt - cluster.now);
  if (heard !== undefined) {
    heard.polls -= 1;
    // Before the next step looks at deadlines, or it would take the whole wait for silence.
    heard.heardAt = Date.now();
  }
  return resume((later) => {
    const latest = later.store.cluster;
    const live = isHeartbeat ? latest.apps.get(id) : undefined;
    if (live !== undefined) hearMaster(latest, live);
    // The object may be evicted once this poll ends, so an acknowledgement that was waiting for a commit gets one.
    if (live !== undefined && !woken && latest.changes.writes.size > 0) saveApp(latest, live);
    return () => read(later, woken ? reading : { ...reading, untilAt: 0 });
  });
}
