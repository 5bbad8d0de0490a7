import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { EvictionAction } from "./asks.ts";
import { Count, Instant, queryInteger, Total } from "./common.ts";
import { Container, OutcomeReason } from "./containers.ts";
import { WaitReason } from "./explain.ts";
import { NodeState } from "./nodes.ts";
import { CancellationCode, DenialCode, Update, UpdateCause } from "./updates.ts";

export const FinalState = z.enum(["succeeded", "failed", "cancelled"]).meta({ id: "FinalState" });
export type FinalState = z.infer<typeof FinalState>;

const stamp = { cursor: Count, at: Instant };

export const Event = z
  .discriminatedUnion("type", [
    z
      .strictObject({
        ...stamp,
        type: z.enum([
          "container.allocated",
          "container.started",
          "container.paused",
          "container.resumed",
          "container.expiring",
          "container.spared",
          "container.finished",
        ]),
        container: Container,
      })
      .meta({ id: "ContainerEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("container.preempting"),
        container: Container,
        reason: OutcomeReason,
        action: EvictionAction,
        deadlineAt: Instant,
        shortfall: Total,
      })
      .describe("It will have given up its room by `deadlineAt`, unless `shortfall` is freed otherwise")
      .meta({ id: "PreemptingEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("container.updated"),
        container: Container,
        update: Update,
        cause: UpdateCause,
      })
      .describe("The change is in force")
      .meta({ id: "UpdatedEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("update.denied"),
        container: Container,
        update: Update,
        code: DenialCode,
        message: z.string(),
      })
      .meta({ id: "UpdateDeniedEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("update.cancelled"),
        container: Container,
        update: Update,
        code: CancellationCode,
      })
      .meta({ id: "UpdateCancelledEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("request.rejected"),
        code: z.enum([
          "unknown-container",
          "already-started",
          "app-finished",
          "launch-required",
          "limit-reached",
          "exceeds-max",
          "unknown-ask",
          "exceeds-max-lease",
          "invalid-gang",
          "stale-version",
          "container-stopping",
          "no-update",
          "already-sent",
        ]),
        field: z.string().describe("The item of the call, such as `start[2]`"),
        item: z.string().describe("The ask's name or the container's id"),
        ref: z.string().optional().describe("Of the update, if it had one"),
        container: Container.optional().describe("As it is now, if it is a live one of the application's"),
        message: z.string(),
      })
      .meta({ id: "RejectedEvent" }),
    z
      .strictObject({
        ...stamp,
        type: z.literal("ask.expired"),
        ask: z.string(),
        waiting: Count.describe(
          "How many containers it gave up. Its count is lowered by those that had never been granted",
        ),
        code: WaitReason,
        message: z.string().describe("Why it waited"),
      })
      .meta({ id: "AskExpiredEvent" }),
    z
      .strictObject({ ...stamp, type: z.literal("node.changed"), node: z.string(), state: NodeState })
      .describe("Sent to the applications that have a container on the node")
      .meta({ id: "NodeChangedEvent" }),
    z
      .strictObject({ ...stamp, type: z.literal("app.finished"), state: FinalState, message: z.string().optional() })
      .describe("An application's last event: all of its containers have finished")
      .meta({ id: "AppFinishedEvent" }),
  ])
  .meta({ id: "Event" });
export type Event = z.infer<typeof Event>;

export const EventsQuery = z.strictObject({
  after: queryInteger(0, Number.MAX_SAFE_INTEGER).optional().describe("By default, from the oldest event that is kept"),
  waitMs: queryInteger(0, LIMITS.waitMs).optional(),
});
export type EventsQuery = z.infer<typeof EventsQuery>;

export const EventsReply = z
  .strictObject({
    cursor: Count.describe("Send this as `after` next time"),
    events: z.array(Event),
  })
  .meta({ id: "EventsReply" });
export type EventsReply = z.infer<typeof EventsReply>;
