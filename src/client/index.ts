/** The SDK, `heddle/client`. It takes only types from the schemas, so it loads no validator. */

export { MASTER_ASK } from "../protocol/ids.ts";
export { hasFailed, isBlameless, succeeded } from "../protocol/outcomes.ts";
export type { Problem, ProblemCode } from "../protocol/problems.ts";
export type { Resources } from "../protocol/resources.ts";
export type { AllocateReply, AllocateRequest, App, Registration, Submission } from "../protocol/schemas/apps.ts";
export type { Ask, AskRequest, Launch, Placement } from "../protocol/schemas/asks.ts";
export type { ClusterHistory, ClusterPoint, ClusterTotals } from "../protocol/schemas/cluster.ts";
export type { Page } from "../protocol/schemas/common.ts";
export type { ConfigDocument } from "../protocol/schemas/config.ts";
export type { Container, LogStream, Outcome } from "../protocol/schemas/containers.ts";
export type { Event } from "../protocol/schemas/events.ts";
export type { Explanation, Filter, Wait } from "../protocol/schemas/explain.ts";
export type { Lease } from "../protocol/schemas/leases.ts";
export type { Node } from "../protocol/schemas/nodes.ts";
export type { Queue } from "../protocol/schemas/queues.ts";
export type { CapacityRequest, DrainRequest, ShrinkPlan } from "../protocol/schemas/shrink.ts";
export type { Token, TokenRequest } from "../protocol/schemas/tokens.ts";
export type { PendingUpdate, Update } from "../protocol/schemas/updates.ts";
export type { ConnectionOptions } from "./connection.ts";
export { ConnectionError, HeddleError, isRefused, UpdateError, type UpdateErrorCode } from "./errors.ts";
export { type EventOptions, Heddle, type VersionedConfig } from "./heddle.ts";
export type { LogOptions } from "./logs.ts";
export { Master } from "./master.ts";
export { nodeTransport } from "./node-transport.ts";
export type { UpdateOptions } from "./operator.ts";
export { fetchTransport, type HttpReply, type HttpRequest, type Transport } from "./transport.ts";
export type { Change } from "./updates.ts";
