/** The Worker's bindings, and what the two objects offer to their callers. */
import type { Delivery, Liveness, Report } from "../core/node/messages.ts";
import type { Refusal } from "../protocol/problems.ts";
import type { RouteName } from "../protocol/routes.ts";
import type { Heartbeat, LogChunk, LogRead, Orders } from "../protocol/schemas/agent.ts";
import type { Usage } from "../protocol/schemas/common.ts";
import type { Node } from "../protocol/schemas/nodes.ts";
import type { Bearer } from "./tokens.ts";

export interface Env {
  HEDDLE_SECRET?: string;
  /** Still accepted while the secret is being rotated. */
  HEDDLE_SECRET_PREVIOUS?: string;
  /** Set by `heddle dev`. */
  HEDDLE_LOCAL?: string;
  REQUEST_RATE: RateLimit;
  /** By the cluster's name. */
  COORDINATOR: { getByName(name: string): Stub<CoordinatorCalls> };
  /** By the id of the enrolment. */
  NODE: { getByName(name: string): Stub<NodeCalls> };
}

type Stub<Calls> = {
  [Name in keyof Calls]: Calls[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** A request whose token has a good signature and an allowed role, and whose input has passed its schemas. */
export interface Call<Query = unknown, Body = unknown> extends Bearer {
  readonly cluster: string;
  /** The path's parameter, if it has one. */
  readonly target: string;
  readonly query: Query;
  readonly body: Body;
  readonly bodyChars?: number;
  readonly idempotency?: { readonly key: string; readonly digest: string };
  readonly ifMatch?: string;
}

/** The body crosses as text, which is much cheaper than copying a thousand events and serialising them after. */
export interface Answer {
  readonly json: string;
  readonly etag?: string;
  /** The node whose object knows more about it. */
  readonly node?: string;
}

export interface CoordinatorCalls {
  serve(route: Exclude<RouteName, "heartbeat"> | "hasNeighbours", call: Call): Promise<Answer | Refusal>;
  /** A report of silence gets no delivery. */
  report(node: string, report: Report): Promise<Delivery | Refusal | undefined>;
}

export interface Speaker {
  readonly cluster: string;
  readonly node: string;
  /** A replacement for its token, to hand over with the next reply. */
  readonly token?: string;
}

/** The header in which the Worker tells a node's object who is opening a socket. */
export const SPEAKER_HEADER = "Heddle-Speaker";

/** What a node's object adds to the coordinator's view of a node or a container. */
export type Measured = Pick<Node, "usage" | "heardAt" | "history">;

export interface NodeCalls {
  fetch(request: Request): Response;
  heartbeat(speaker: Speaker, heartbeat: Heartbeat): Promise<Orders | Refusal>;
  deliver(delivery: Delivery): Liveness;
  /** From the patrol of the coordinator. Gives the machine's latest use. */
  lookIn(): Usage | undefined;
  /** The node was removed. */
  dismiss(): Promise<void>;
  /** Of one container, or else of the machine. No history is looked for before `since`. */
  usage(container?: string, since?: number): Measured;
  /** Nothing if the machine does not answer. */
  readLog(read: Omit<LogRead, "id">, tenant: string): Promise<LogChunk | Refusal | undefined>;
}
