import * as z from "zod";
import { portVariable } from "../environment.ts";
import { LIMITS } from "../limits.ts";
import {
  boundedList,
  boundedRecord,
  Count,
  Execution,
  final,
  LabelKey,
  Labels,
  Name,
  Priority,
  Resources,
  Size,
} from "./common.ts";
import { Lease, SpanMs } from "./leases.ts";

/** The operating system ends an argument at a NUL, so one that has it could never be passed on whole. */
const Argument = z.string().refine((text) => !text.includes("\0"), "must not contain a NUL character");

const VariableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "a variable's name has letters, digits and underscores, and does not start with a digit");

const FileName = Argument.max(1024).refine(
  (name) => name.split("/").every((part) => part !== "" && part !== "." && part !== ".."),
  'a file\'s name is a relative path without "." or ".."',
);

const File = z.union([z.string(), z.strictObject({ base64: z.base64(), executable: z.boolean().optional() })]);

const LAUNCH_TOO_LARGE = `a launch is at most ${LIMITS.launchBytes / 1024} KiB; let the program fetch larger files`;

export const Launch = z
  .strictObject({
    command: z
      .array(final(Argument), { error: 'give the program and its arguments as a list, such as ["python3", "main.py"]' })
      .max(LIMITS.launchBytes / 4, LAUNCH_TOO_LARGE)
      .refine(([program]) => Boolean(program), 'name a program, such as ["python3", "main.py"]')
      .describe("The program and its arguments. No shell reads them"),
    env: boundedRecord(VariableName, Argument, 1000).optional(),
    files: boundedRecord(FileName, File, 1000).optional().describe("Written into the container's directory"),
    cwd: Argument.min(1).optional().describe("Where the program starts; the container's directory by default"),
    preferCwd: Argument.min(1)
      .optional()
      .describe("Without `cwd`, the program starts here if its user can enter this folder on its machine"),
    stopGraceMs: Count.max(86_400_000).optional().describe("Time between SIGTERM and SIGKILL; 10 s by default"),
  })
  .refine((launch) => new TextEncoder().encode(JSON.stringify(launch)).length <= LIMITS.launchBytes, LAUNCH_TOO_LARGE)
  .meta({ id: "Launch" });
export type Launch = z.infer<typeof Launch>;

export const PortName = z.string().regex(/^[A-Za-z][\w-]{0,31}$/, "a port's name has up to 32 letters, digits, - or _");

export const Ports = z
  .array(PortName)
  .max(16)
  .refine((names) => new Set(names.map(portVariable)).size === names.length, "two ports have the same name");

const NodeNames = boundedList(Name, 1000);
const Domain = LabelKey.describe("`node`, or a label's key. Nodes without that label are ruled out");

export const Placement = z
  .strictObject({
    labels: Labels.describe("Only nodes that have all of these"),
    nodes: NodeNames.describe("Only these, unless the list is empty"),
    preferNodes: NodeNames.describe("The first of these that has room, else any other"),
    avoidNodes: NodeNames,
    spread: z
      .strictObject({ by: Domain.optional(), max: z.int().min(1).optional() })
      .describe("At most `max` (1) live containers of this ask for each value of `by` (`node`)"),
    same: Domain.describe("One value of this label for the whole ask"),
    transient: z.boolean().describe("Lets a `forever` lease go on nodes that are transient or have an end"),
    near: Name.describe("Only nodes with a live container of this other ask of the application"),
    apartFrom: Name.describe("Never on a node together with a container of this other ask of the application"),
  })
  .partial()
  .meta({ id: "Placement" });
export type Placement = z.infer<typeof Placement>;

export const EvictionAction = z.enum(["stop", "pause", "demote"]).meta({ id: "EvictionAction" });
export type EvictionAction = z.infer<typeof EvictionAction>;

export const AskRequest = z
  .strictObject({
    name: Name.describe("Sending a name again changes the fields given, for what is not yet granted"),
    count: Count.max(LIMITS.containersPerAsk).optional().describe("The total ever wanted; 1 by default"),
    resources: Size.optional().describe("Of each container; 1 CPU and 1 GiB by default"),
    execution: z
      .enum([...Execution.options, "any"])
      .optional()
      .describe("`guaranteed` by default. `any` takes that if it can, and else the other"),
    promote: z
      .enum(["in-place", "relocate", "never"])
      .optional()
      .describe(
        "When an opportunistic container can be guaranteed. `in-place` by default, but `never` for an `opportunistic` ask",
      ),
    onPreempt: EvictionAction.optional().describe(
      "`stop` by default, and wherever the action chosen cannot free what is needed",
    ),
    lease: Lease.optional().describe(
      "How long each container is needed. Without one it is unknown, or the queue's `maxLease`",
    ),
    gang: z.boolean().optional().describe("All containers are granted together or not at all, and are retried as one"),
    timeoutMs: SpanMs.optional().describe("It ends with `ask.expired` once it has waited this long without a grant"),
    priority: Priority.optional().describe("Among the asks of its application, higher first; 0 by default"),
    placement: Placement.optional(),
    ports: Ports.optional(),
    launch: Launch.optional().describe("Starts each container as soon as it is granted"),
    retries: Count.max(1000).optional().describe("How often an index that fails is run again"),
    restart: z.enum(["never", "always"]).optional().describe("`always` keeps a service up, with backoff"),
    requeue: z.boolean().optional().describe("Run an index again when its end was not its fault; true in a job"),
    maxRunning: z.int().min(1).max(LIMITS.containersPerAsk).optional(),
  })
  .meta({ id: "AskRequest" });
export type AskRequest = z.infer<typeof AskRequest>;

export const Ask = AskRequest.omit({ launch: true })
  .extend({
    count: Count,
    resources: Resources,
    command: z.array(z.string()).optional().describe("The start of the launch's command"),
    granted: Count.describe("Indexes that have had their container and need no other"),
    live: Count,
    waiting: Count,
    succeeded: Count,
    failed: Count,
    expired: Count.optional().describe("Containers that it gave up waiting for"),
  })
  .meta({ id: "Ask" });
export type Ask = z.infer<typeof Ask>;
