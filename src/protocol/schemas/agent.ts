/** The two messages of the agent protocol, which `docs/agent-protocol.md` explains. */
import * as z from "zod";
import { PROTOCOL_VERSION } from "../agent-protocol.ts";
import { LIMITS } from "../limits.ts";
import { Launch, Ports } from "./asks.ts";
import { boundedList, Count, Execution, Instant, ProblemReply, Resources, Usage } from "./common.ts";
import { LogStream, Outcome, OutcomeReason, PortNumbers } from "./containers.ts";
import { Machine } from "./nodes.ts";

const Id = z.string().max(100);

function bytes(most: number): z.ZodType<string> {
  return z.base64().max(Math.ceil(most / 3) * 4);
}

const Tail = z.strictObject({
  offset: Count.describe("Of the first byte in the stream"),
  data: bytes(LIMITS.tailBytes),
});

const ContainerStatus = z
  .strictObject({
    id: Id,
    startedAt: Instant.optional().describe("Absent if no process was ever started"),
    ports: PortNumbers.optional(),
    finishedAt: Instant.optional(),
    outcome: Outcome.optional().describe("Given once every process of the container is gone"),
    update: z
      .strictObject({
        id: Count,
        denied: z
          .strictObject({ code: z.enum(["memory-in-use", "not-applied"]), message: z.string().max(1000) })
          .optional(),
      })
      .optional()
      .describe(
        "The answer to the update that the wanted set lists: it is in force, or was denied and changed nothing",
      ),
    renewal: z
      .strictObject({ id: Count, late: z.boolean().optional().describe("The old lease had already been acted on") })
      .optional()
      .describe("It has the lease of the renewal that the wanted set lists"),
    tails: z
      .strictObject({ stdout: Tail, stderr: Tail })
      .partial()
      .optional()
      .describe("The end of a failed container's output"),
  })
  .meta({ id: "ContainerStatus" });
export type ContainerStatus = z.infer<typeof ContainerStatus>;

const Sample = z
  .strictObject({
    ...Usage.shape,
    containers: boundedList(z.strictObject({ id: Id, ...Usage.shape })).optional(),
  })
  .meta({ id: "Sample" });
export type Sample = z.infer<typeof Sample>;

/** What the machine expects to use, from recent peaks. The coordinator counts any container that is not listed at its full size. */
const Forecast = z
  .strictObject({
    system: Usage.describe("Of the machine's other processes, as far as they reach into the node's capacity"),
    containers: boundedList(z.strictObject({ id: Id, ...Usage.shape })).describe(
      "Those that have run at their present size for `warmupMs`",
    ),
    lendsMemory: z.boolean().describe("Whether the kernel can keep borrowed memory from harming guaranteed work"),
  })
  .meta({ id: "Forecast" });
export type Forecast = z.infer<typeof Forecast>;

const LogChunk = z
  .strictObject({
    read: z.string().max(100).describe("The id of the read that this answers"),
    offset: Count.describe("Of the first byte. Past the one asked for, if older output was dropped"),
    data: bytes(LIMITS.logReadBytes),
    size: Count.describe("Bytes written to the stream so far"),
    state: z
      .enum(["open", "closed", "unknown"])
      .describe("`closed`: `size` is final. `unknown`: the agent has no such log"),
  })
  .meta({ id: "LogChunk" });
export type LogChunk = z.infer<typeof LogChunk>;

export const Heartbeat = z
  .strictObject({
    v: z.literal(PROTOCOL_VERSION, { error: `this server speaks version ${PROTOCOL_VERSION}` }).optional(),
    seq: Count.optional().describe("Echoed in the reply. On a socket, a message without one gets no reply"),
    generation: Count.optional().describe("Of the newest wanted set that the agent has"),
    holding: boundedList(Id)
      .optional()
      .describe("Every container that has a process. Asks for unconfirmed launches again"),
    machine: Machine.optional(),
    containers: boundedList(ContainerStatus)
      .optional()
      .describe("Starts and outcomes that the wanted set does not show yet"),
    usage: Sample.optional().describe("Peaks since the last one sent, for the machine and each container"),
    forecast: Forecast.optional().describe(
      "From the same samples as `usage`. Without a recent one, the node lends nothing",
    ),
    starved: boundedList(Id)
      .optional()
      .describe("Opportunistic containers that have long been kept from the CPU that they want"),
    chunks: boundedList(LogChunk).optional(),
  })
  .meta({ id: "Heartbeat" });
export type Heartbeat = z.infer<typeof Heartbeat>;

/** One launch, and the containers to start from it. */
const LaunchOrder = z
  .strictObject({
    app: z.string(),
    tenant: z.string(),
    count: Count.describe("Of the ask"),
    resources: Resources,
    execution: Execution,
    ports: Ports.optional(),
    launch: Launch,
    peers: z.array(z.string()).optional().describe("For a gang: its members' addresses, in index order"),
    token: z.string().optional().describe("For a managed master: its `HEDDLE_TOKEN`"),
    containers: z.array(z.strictObject({ id: Id, index: Count })),
  })
  .meta({ id: "LaunchOrder" });
export type LaunchOrder = z.infer<typeof LaunchOrder>;

const StopOrder = z.strictObject({ id: Id, reason: OutcomeReason, message: z.string() }).meta({ id: "StopOrder" });
export type StopOrder = z.infer<typeof StopOrder>;

/** Its instants are on the server's clock. The agent keeps them by its own, connected or not. */
const Eviction = z
  .strictObject({
    reason: OutcomeReason,
    message: z.string(),
    stopAt: Instant.describe("SIGTERM by then, even if no stop order has come"),
    killAt: Instant.describe("SIGKILL by then, however long the launch's grace is"),
    deadlineAt: Instant.describe("When the room must be free"),
  })
  .meta({ id: "Eviction" });
export type Eviction = z.infer<typeof Eviction>;

/** What holds for a container besides its launch. An eviction that is no longer listed is called off. */
const Terms = z
  .strictObject({
    id: Id,
    eviction: Eviction.optional(),
    lease: z
      .strictObject({
        endsAt: Instant.optional().describe("On the server's clock. Absent for `forever`"),
        stops: z
          .boolean()
          .describe("The agent stops it then, as `lease-expired`, connected or not. Otherwise it is only shown"),
        renewal: Count.optional().describe("The id of a renewal that the agent is to confirm"),
      })
      .optional(),
    update: z
      .strictObject({
        id: Count.describe("Rises with each update"),
        resources: Resources,
        execution: Execution,
        paused: z.boolean().optional(),
      })
      .optional()
      .describe("To apply whole or not at all, and answer"),
  })
  .meta({ id: "Terms" });
export type Terms = z.infer<typeof Terms>;

const WantedSet = z
  .strictObject({
    generation: Count.describe("A set with a lower one than the agent has is ignored"),
    starting: z.array(Id).describe("To run, and no start has been heard of"),
    running: z.array(Id),
    stopping: z.array(StopOrder),
    launches: z.array(LaunchOrder).describe("For those in `starting` whose launch has not been sent before"),
    terms: z.array(Terms).optional(),
    lending: z
      .strictObject({
        warmupMs: Count,
        windowMs: Count.describe("How far back a forecast's peaks reach"),
        evictAt: z
          .number()
          .describe("The part of the node's memory in use past which the agent evicts opportunistic work"),
        capacity: Usage.optional().describe(
          "The node's, which an operator may have changed from what the machine offers",
        ),
      })
      .optional()
      .describe("The node's policy. The agent keeps it, for when it is offline"),
    hasStrays: z
      .boolean()
      .optional()
      .describe("The server has it that the node still runs a stray. If that is wrong, either way, send `holding`"),
    fault: z.string().optional().describe("The machine's, as the server has it. If that is wrong, send `machine`"),
    more: z.boolean().optional().describe("Not all launches fitted; the rest follow"),
  })
  .meta({ id: "WantedSet" });
export type WantedSet = z.infer<typeof WantedSet>;

const LogRead = z
  .strictObject({
    id: z.string(),
    container: Id,
    stream: LogStream,
    offset: Count,
    waitMs: Count.describe("If there is nothing yet, wait this long for output or for the container's end"),
  })
  .meta({ id: "LogRead" });
export type LogRead = z.infer<typeof LogRead>;

export const Orders = z
  .strictObject({
    v: z.literal(PROTOCOL_VERSION),
    seq: Count.optional().describe("Present if this is the reply to a heartbeat that had one"),
    now: Instant.describe("The server's clock as it sent this"),
    heartbeatMs: Count.describe("Send a heartbeat at least this often"),
    wanted: WantedSet.optional(),
    reads: z.array(LogRead).optional(),
    token: z.string().optional().describe("Replaces the node's token"),
    problem: ProblemReply.optional().describe("On a socket: the heartbeat was not taken. Send it again after a pause"),
  })
  .meta({ id: "Orders" });
export type Orders = z.infer<typeof Orders>;
