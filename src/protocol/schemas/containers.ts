import * as z from "zod";
import { PortName } from "./asks.ts";
import {
  boundedRecord,
  Count,
  Execution,
  Instant,
  Name,
  pageFields,
  queryInteger,
  Resources,
  Usage,
} from "./common.ts";
import { History } from "./nodes.ts";
import { PendingUpdate } from "./updates.ts";

export const OutcomeReason = z
  .enum([
    "exited",
    "launch-failed",
    "out-of-memory",
    "lease-expired",
    "start-timeout",
    "released",
    "cancelled",
    "preempted",
    "pressure",
    "node-shrunk",
    "drained",
    "relocated",
    "node-lost",
  ])
  .meta({ id: "OutcomeReason" });
export type OutcomeReason = z.infer<typeof OutcomeReason>;

export const Outcome = z
  .strictObject({
    reason: OutcomeReason,
    exitCode: z.int().optional(),
    signal: z.string().max(16).optional().describe("Such as `SIGKILL`"),
    peakMemoryMiB: Count.optional(),
    message: z.string().max(1000),
  })
  .meta({ id: "Outcome" });
export type Outcome = z.infer<typeof Outcome>;

export const PortNumbers = boundedRecord(PortName, z.int().min(1).max(65_535), 16).meta({ id: "PortNumbers" });

const ContainerState = z
  .enum(["allocated", "running", "paused", "stopping", "finished"])
  .meta({ id: "ContainerState" });
export type ContainerState = z.infer<typeof ContainerState>;

export const Container = z
  .strictObject({
    id: z.string(),
    app: z.string(),
    ask: z.string().describe("`@master` for a managed master's own container"),
    index: Count,
    failures: Count.optional().describe("Failed runs of its index before this one. Absent if there were none"),
    node: z.string(),
    address: z.string(),
    ports: PortNumbers.optional(),
    state: ContainerState,
    execution: Execution,
    resources: Resources,
    version: Count.describe("Rises with each update that changes it"),
    pendingUpdate: PendingUpdate.optional(),
    nextUpdate: PendingUpdate.optional().describe("One that waits behind a `pendingUpdate` that was sent"),
    replaces: z
      .string()
      .optional()
      .describe("It takes over the index of this container, and starts when that has exited"),
    allocatedAt: Instant,
    startedAt: Instant.optional(),
    finishedAt: Instant.optional(),
    leaseEndsAt: Instant.optional(),
    forever: z.literal(true).optional().describe("Its lease is `forever`"),
    pendingRenewal: PendingUpdate.optional().describe("A renewal that the agent has yet to confirm"),
    deadlineAt: Instant.optional().describe("It is being evicted, and will be gone by then unless it is spared"),
    outcome: Outcome.optional(),
    usage: Usage.optional().describe("Peak use over the last heartbeat. Only when one running container is read"),
    history: History.optional().describe(
      "Peak use from each instant to the next, oldest first, for up to a day. Only when one running container is read",
    ),
  })
  .meta({ id: "Container" });
export type Container = z.infer<typeof Container>;

export const ContainersQuery = z.strictObject({
  app: z.string().max(100).optional(),
  node: Name.optional(),
  state: z
    .enum([...ContainerState.options, "live"])
    .optional()
    .describe("`live` is any state but `finished`"),
  ask: z.string().max(100).optional(),
  index: queryInteger(0, Number.MAX_SAFE_INTEGER).optional(),
  failed: z
    .stringbool()
    .optional()
    .describe("Whether it ended by a fault of its own: neither with 0, nor given up, nor ended by the cluster"),
  order: z.enum(["oldest", "newest"]).optional().describe("Which come first; `oldest` by default"),
  ...pageFields,
});
export type ContainersQuery = z.infer<typeof ContainersQuery>;

export const LogStream = z.enum(["stdout", "stderr"]).meta({ id: "LogStream" });
export type LogStream = z.infer<typeof LogStream>;

export const LogsQuery = z.strictObject({
  stream: LogStream.optional().describe("`stdout` by default"),
  offset: queryInteger(0, Number.MAX_SAFE_INTEGER).optional().describe("In bytes from the start of the stream"),
  last: queryInteger(0, Number.MAX_SAFE_INTEGER).optional().describe("Start at most this many bytes before the end"),
  follow: z.stringbool().optional().describe("Keep the reply open for new output"),
});
export type LogsQuery = z.infer<typeof LogsQuery>;
