/**
 * Every route under `/v1/clusters/{cluster}`, with the roles that may call it. The Worker's router, its role check
 * and the OpenAPI document are all made from this table.
 */
import * as z from "zod";
import { Heartbeat, Orders } from "./schemas/agent.ts";
import {
  AllocateReply,
  AllocateRequest,
  App,
  AppsQuery,
  FinishRequest,
  Registration,
  Submission,
} from "./schemas/apps.ts";
import { ClusterHistory, ClusterTotals, HistoryQuery } from "./schemas/cluster.ts";
import { pageFields, pageOf } from "./schemas/common.ts";
import { Config, ConfigQuery } from "./schemas/config.ts";
import { Container, ContainersQuery, LogsQuery } from "./schemas/containers.ts";
import { EventsQuery, EventsReply } from "./schemas/events.ts";
import { Explanation } from "./schemas/explain.ts";
import { Enrolment, Node, NodesQuery } from "./schemas/nodes.ts";
import { Queue } from "./schemas/queues.ts";
import { CapacityRequest, DrainRequest, ShrinkPlan } from "./schemas/shrink.ts";
import { Identity, Issued, type Role, Token, TokenRequest } from "./schemas/tokens.ts";

export interface Route {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** At most one parameter, in braces. */
  path: string;
  summary: string;
  roles: readonly Role[];
  query?: z.ZodObject;
  body?: z.ZodType;
  /** It makes something: it answers 201 and honours `Idempotency-Key`. */
  creates?: true;
  reply: z.ZodType | "bytes" | "metrics" | "socket";
}

const ADMIN = ["admin"] as const;
const OWNERS = ["admin", "tenant"] as const;
const OWNERS_AND_MASTER = ["admin", "tenant", "attempt"] as const;
const OBSERVERS = ["admin", "viewer"] as const;

// biome-ignore format: a table reads best with one route to a line
export const ROUTES = {
  getCluster: { method: "GET", path: "", summary: "Read the cluster's totals", roles: ["admin", "viewer", "tenant"], reply: ClusterTotals },
  getHistory: { method: "GET", path: "/history", summary: "Read the cluster's capacity, allocation and use over the last day", roles: ["admin", "viewer", "tenant"], query: HistoryQuery, reply: ClusterHistory },
  getMetrics: { method: "GET", path: "/metrics", summary: "Read the metrics, in Prometheus's text format", roles: OBSERVERS, reply: "metrics" },
  whoami: { method: "GET", path: "/whoami", summary: "Describe the calling token", roles: ["admin", "viewer", "tenant", "join"], reply: Identity },
  getConfig: { method: "GET", path: "/config", summary: "Read the configuration as it was written", roles: ADMIN, reply: Config },
  putConfig: { method: "PUT", path: "/config", summary: "Replace the configuration", roles: ADMIN, query: ConfigQuery, body: Config, reply: Config },

  createToken: { method: "POST", path: "/tokens", summary: "Create a token", roles: ADMIN, body: TokenRequest, creates: true, reply: Issued },
  listTokens: { method: "GET", path: "/tokens", summary: "List tokens", roles: ADMIN, query: z.strictObject(pageFields), reply: pageOf(Token) },
  revokeToken: { method: "DELETE", path: "/tokens/{id}", summary: "Revoke a token", roles: ADMIN, reply: Token },

  submitApp: { method: "POST", path: "/apps", summary: "Submit an application", roles: OWNERS, body: Submission, creates: true, reply: App },
  listApps: { method: "GET", path: "/apps", summary: "List applications, newest first", roles: OWNERS, query: AppsQuery, reply: pageOf(App) },
  getApp: { method: "GET", path: "/apps/{id}", summary: "Read an application", roles: OWNERS_AND_MASTER, reply: App },
  cancelApp: { method: "DELETE", path: "/apps/{id}", summary: "Cancel an application", roles: OWNERS, reply: App },
  register: { method: "POST", path: "/apps/{id}/attempts", summary: "Register a master, fencing earlier attempts", roles: OWNERS_AND_MASTER, body: z.strictObject({}), creates: true, reply: Registration },
  allocate: { method: "POST", path: "/apps/{id}/allocate", summary: "Ask for, start and release containers, and read events", roles: OWNERS_AND_MASTER, body: AllocateRequest, reply: AllocateReply },
  finishApp: { method: "POST", path: "/apps/{id}/finish", summary: "Finish an application and stop what is left", roles: OWNERS_AND_MASTER, body: FinishRequest, reply: App },
  readEvents: { method: "GET", path: "/apps/{id}/events", summary: "Read an application's events", roles: OWNERS_AND_MASTER, query: EventsQuery, reply: EventsReply },
  explainApp: { method: "GET", path: "/apps/{id}/explain", summary: "Say why each ask of an application waits", roles: OWNERS_AND_MASTER, reply: Explanation },

  listQueues: { method: "GET", path: "/queues", summary: "List the queues, each before its children", roles: ["admin", "viewer", "tenant"], reply: pageOf(Queue) },

  listContainers: { method: "GET", path: "/containers", summary: "List live and finished containers", roles: OWNERS_AND_MASTER, query: ContainersQuery, reply: pageOf(Container) },
  getContainer: { method: "GET", path: "/containers/{id}", summary: "Read a container and its usage", roles: OWNERS_AND_MASTER, reply: Container },
  readLogs: { method: "GET", path: "/containers/{id}/logs", summary: "Read a container's output", roles: OWNERS_AND_MASTER, query: LogsQuery, reply: "bytes" },

  enrolNode: { method: "POST", path: "/nodes", summary: "Enrol a machine", roles: ["admin", "join"], body: Enrolment, creates: true, reply: Issued },
  listNodes: { method: "GET", path: "/nodes", summary: "List nodes by name", roles: OBSERVERS, query: NodesQuery, reply: pageOf(Node) },
  getNode: { method: "GET", path: "/nodes/{name}", summary: "Read a node and its usage", roles: [...OBSERVERS, "node"], reply: Node },
  removeNode: { method: "DELETE", path: "/nodes/{name}", summary: "Remove a node; its containers finish as lost", roles: ADMIN, reply: Node },
  resizeNode: { method: "PUT", path: "/nodes/{name}/capacity", summary: "Change a node's capacity", roles: ADMIN, body: CapacityRequest, reply: ShrinkPlan },
  drainNode: { method: "PUT", path: "/nodes/{name}/drain", summary: "Take all work off a node", roles: ["admin", "node"], body: DrainRequest, reply: ShrinkPlan },
  undrainNode: { method: "DELETE", path: "/nodes/{name}/drain", summary: "Let a node take work again", roles: ADMIN, reply: ShrinkPlan },
  openSocket: { method: "GET", path: "/nodes/{name}/socket", summary: "Speak the agent protocol over a WebSocket", roles: ["node"], reply: "socket" },
  heartbeat: { method: "POST", path: "/nodes/{name}/heartbeat", summary: "Speak the agent protocol over plain HTTP", roles: ["node"], body: Heartbeat, reply: Orders },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;

type Checked<Name extends RouteName, Part extends string> =
  (typeof ROUTES)[Name] extends Record<Part, z.ZodType<infer T>> ? T : undefined;

export type QueryOf<Name extends RouteName> = Checked<Name, "query">;
export type BodyOf<Name extends RouteName> = Checked<Name, "body">;
