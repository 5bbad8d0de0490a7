/** The two messages of the agent protocol, which `docs/agent-protocol.md` explains. */
import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { Launch, Ports } from "./asks.ts";
import { Count, Instant, ProblemReply, Resources, Usage } from "./common.ts";
import { LogStream, Outcome, OutcomeReason, PortNumbers } from "./containers.ts";
import { Machine } from "./nodes.ts";

export const PROTOCOL_VERSION = 1;

/** The WebSocket close codes after which an agent must not simply reconnect. */
export const CLOSE = {
  /** A newer socket speaks for this node. */
  fenced: 4001,
  /** The node was removed, or its name was enrolled again. */
  removed: 4010,
} as const;

const Id = z.string().max(100);

function bytes(most: number): z.ZodType<string> {
  return z.base64().max(Math.ceil(most / 3) * 4);
}

const Tail = z.strictObject({
  offset: Count.describe("Of the first byte in the stream"),
  data: bytes(LIMITS.tailBytes),
});

const ContainerStatus = z.strictObject({
  id: Id,
  startedAt: Instant.optional().describe("Absent if no process was ever started"),
  ports: PortNumbers.optional(),
  finishedAt: Instant.optional(),
  outcome: Outcome.optional().describe("Given once every process of the container is gone"),
  tails: z
    .strictObject({ stdout: Tail, stderr: Tail })
    .partial()
    .optional()
    .describe("The end of a failed container's output"),
});
export type ContainerStatus = z.infer<typeof ContainerStatus>;

const Sample = z.strictObject({
  ...Usage.shape,
  containers: z.array(z.strictObject({ id: Id, ...Usage.shape })).optional(),
});
export type Sample = z.infer<typeof Sample>;

const LogChunk = z.strictObject({
  read: z.string().max(100).describe("The id of the read that this answers"),
  offset: Count.describe("Of the first byte. Past the one asked for, if older output was dropped"),
  data: bytes(LIMITS.logReadBytes),
  size: Count.describe("Bytes written to the stream so far"),
  state: z
    .enum(["open", "closed", "unknown"])
    .describe("`closed`: `size` is final. `unknown`: the agent has no such log"),
});
export type LogChunk = z.infer<typeof LogChunk>;

export const Heartbeat = z
  .strictObject({
    v: z.literal(PROTOCOL_VERSION, { error: `this server speaks version ${PROTOCOL_VERSION}` }).optional(),
    seq: Count.optional().describe("Echoed in the reply. On a socket, a message without one gets no reply"),
    generation: Count.optional().describe("Of the newest wanted set that the agent has"),
    holding: z.array(Id).optional().describe("Every container that has a process. Asks for unconfirmed launches again"),
    machine: Machine.optional(),
    containers: z
      .array(ContainerStatus)
      .optional()
      .describe("Starts and outcomes that the wanted set does not show yet"),
    usage: Sample.optional().describe("Peaks since the last one sent, for the machine and each container"),
    chunks: z.array(LogChunk).optional(),
  })
  .meta({ id: "Heartbeat" });
export type Heartbeat = z.infer<typeof Heartbeat>;

/** One launch, and the containers to start from it. */
const LaunchOrder = z.strictObject({
  app: z.string(),
  tenant: z.string(),
  count: Count.describe("Of the ask"),
  resources: Resources,
  ports: Ports.optional(),
  launch: Launch,
  token: z.string().optional().describe("For a managed master: its `HEDDLE_TOKEN`"),
  containers: z.array(z.strictObject({ id: Id, index: Count })),
});
export type LaunchOrder = z.infer<typeof LaunchOrder>;

const StopOrder = z.strictObject({ id: Id, reason: OutcomeReason, message: z.string() });
export type StopOrder = z.infer<typeof StopOrder>;

const WantedSet = z.strictObject({
  generation: Count.describe("A set with a lower one than the agent has is ignored"),
  starting: z.array(Id).describe("To run, and no start has been heard of"),
  running: z.array(Id),
  stopping: z.array(StopOrder),
  launches: z.array(LaunchOrder).describe("For those in `starting` whose launch has not been sent before"),
  more: z.boolean().optional().describe("Not all launches fitted; the rest follow"),
});
export type WantedSet = z.infer<typeof WantedSet>;

const LogRead = z.strictObject({
  id: z.string(),
  container: Id,
  stream: LogStream,
  offset: Count,
  waitMs: Count.describe("If there is nothing yet, wait this long for output or for the container's end"),
});
export type LogRead = z.infer<typeof LogRead>;

export const Orders = z
  .strictObject({
    v: z.literal(PROTOCOL_VERSION),
    seq: Count.optional().describe("Present if this is the reply to a heartbeat that had one"),
    heartbeatMs: Count.describe("Send a heartbeat at least this often"),
    wanted: WantedSet.optional(),
    reads: z.array(LogRead).optional(),
    token: z.string().optional().describe("Replaces the node's token"),
    problem: ProblemReply.optional().describe("On a socket: the heartbeat was not taken. Send it again after a pause"),
  })
  .meta({ id: "Orders" });
export type Orders = z.infer<typeof Orders>;
