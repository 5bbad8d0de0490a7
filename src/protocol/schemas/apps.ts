import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { Ask, AskRequest, Launch, Placement, Ports } from "./asks.ts";
import { boundedList, Count, Instant, Name, Priority, pageFields, Size, Total } from "./common.ts";
import { Container } from "./containers.ts";
import { EventsReply, FinalState } from "./events.ts";
import { Lease } from "./leases.ts";
import { UpdateRequest } from "./updates.ts";

const Asks = boundedList(AskRequest, LIMITS.asksPerApp).superRefine((asks, context) => {
  const seen = new Set<string>();
  const repeat = asks.findIndex(({ name }) => seen.size === seen.add(name).size);
  if (repeat >= 0) context.addIssue({ code: "custom", path: [repeat, "name"], message: "two asks have this name" });
});

const Message = z.string().max(1000);

export const Submission = z
  .strictObject({
    name: z.string().min(1).max(200),
    tenant: Name.optional().describe("The token's own by default, or `default` for an admin"),
    queue: z
      .string()
      .max(400)
      .optional()
      .describe("A path such as `etl/daily`; the tenant's `default` queue by default"),
    priority: Priority.optional().describe("Within its queue, higher first; 0 by default"),
    asks: Asks.optional(),
    onFailure: z.enum(["continue", "stop"]).optional().describe("Whether one failed index stops a job"),
    master: z
      .strictObject({
        resources: Size.optional(),
        launch: Launch,
        placement: Placement.omit({ spread: true, same: true, near: true }).optional(),
        lease: Lease.optional(),
        ports: Ports.optional(),
        maxAttempts: z.int().min(1).max(1000).optional().describe("Failures within an hour that end it; 3 by default"),
      })
      .optional(),
  })
  .superRefine(({ asks = [], master }, context) => {
    const bare = asks.findIndex(({ launch }) => launch === undefined);
    if (master !== undefined || bare < 0 || asks.every(({ launch }) => launch === undefined)) return;
    context.addIssue({ code: "custom", path: ["asks", bare, "launch"], message: "every ask of a job needs a launch" });
  })
  .meta({ id: "Submission" });
export type Submission = z.infer<typeof Submission>;

const AppState = z.enum(["pending", "running", ...FinalState.options]).meta({ id: "AppState" });
export type AppState = z.infer<typeof AppState>;

export const App = z
  .strictObject({
    id: z.string(),
    name: z.string(),
    tenant: z.string(),
    queue: z.string(),
    priority: z.int(),
    kind: z.enum(["job", "managed", "outside"]),
    state: AppState,
    message: z.string().optional(),
    submittedAt: Instant,
    finishedAt: Instant.optional().describe("Set once the state is final and the last container has finished"),
    attempt: Count.describe("The number of the latest attempt; 0 before the first"),
    masterContainer: z.string().optional().describe("The latest container of a managed master"),
    cursor: Count.describe("Of the latest event"),
    resources: Total.describe("What its live containers hold"),
    asks: z.array(Ask),
  })
  .meta({ id: "App" });
export type App = z.infer<typeof App>;

export const AppsQuery = z.strictObject({
  tenant: Name.optional(),
  state: z
    .enum([...AppState.options, "live"])
    .optional()
    .describe("`live` is any that has no `finishedAt`"),
  queue: z
    .string()
    .max(400)
    .optional()
    .describe("A path with or without its tenant, such as `etl`: that queue and those in it"),
  search: z.string().max(200).optional().describe("A part of the name, in any letter case, or a whole id"),
  ...pageFields,
});
export type AppsQuery = z.infer<typeof AppsQuery>;

export const Registration = z
  .strictObject({
    attempt: Count,
    token: z.string(),
    cursor: Count.describe("The last that an earlier attempt acknowledged"),
    containers: z.array(Container).describe("The live ones, but for a managed master's own"),
    asks: z.array(Ask),
  })
  .meta({ id: "Registration" });
export type Registration = z.infer<typeof Registration>;

const ContainerId = z.string().max(100);

export const AllocateRequest = z
  .strictObject({
    seq: z.int().min(1).optional().describe("1, 2, 3… per attempt, on calls that change something"),
    after: Count.optional().describe("Acknowledges the events up to this cursor, and asks for those after it"),
    waitMs: Count.max(LIMITS.waitMs).optional().describe("Wait this long if there are none"),
    asks: Asks.optional(),
    start: boundedList(z.strictObject({ container: ContainerId, launch: Launch })).optional(),
    update: boundedList(UpdateRequest).optional(),
    cancelUpdate: boundedList(ContainerId)
      .optional()
      .describe("Cancels the waiting update of each. Done before `update`"),
    release: boundedList(ContainerId).optional(),
  })
  .meta({ id: "AllocateRequest" });
export type AllocateRequest = z.infer<typeof AllocateRequest>;

export const AllocateReply = EventsReply.extend({
  headroom: Total.describe("What is free in the cluster, as far as the `max` of the application's queue allows"),
  appliedSeq: Count,
  token: z.string().optional().describe("Replaces the attempt's token"),
}).meta({ id: "AllocateReply" });
export type AllocateReply = z.infer<typeof AllocateReply>;

export const FinishRequest = z
  .strictObject({ state: FinalState, message: Message.optional() })
  .meta({ id: "FinishRequest" });
export type FinishRequest = z.infer<typeof FinishRequest>;
