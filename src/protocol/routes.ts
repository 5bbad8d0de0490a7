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

/** The sections of the reference, which are also the modules of a generated client. */
export const TAGS = {
  cluster: "Totals, history, metrics, queues and the configuration.",
  apps: "Submit an application, follow its events, and cancel it. One whose asks all have a `launch` is a job, which Heddle runs to its end.",
  containers: "What was granted, how it ended, and what it printed.",
  masters: "For a program that asks for containers and decides by itself what runs in them.",
  nodes: "The fleet. A resize or a drain answers with its plan, and `dryRun` shows that without acting on it.",
  agents: "What `heddle agent` calls, for those who write their own.",
  tokens: "Every token but the root is bound to one cluster, and can be revoked.",
} as const;

export interface Route {
  tag: keyof typeof TAGS;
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
  getCluster: { tag: "cluster", method: "GET", path: "", summary: "Read the cluster's totals", roles: ["admin", "viewer", "tenant"], reply: ClusterTotals },
  getHistory: { tag: "cluster", method: "GET", path: "/history", summary: "Read the cluster's capacity, allocation and use over the last day", roles: ["admin", "viewer", "tenant"], query: HistoryQuery, reply: ClusterHistory },
  getMetrics: { tag: "cluster", method: "GET", path: "/metrics", summary: "Read the metrics, in Prometheus's text format", roles: OBSERVERS, reply: "metrics" },
  getConfig: { tag: "cluster", method: "GET", path: "/config", summary: "Read the configuration as it was written", roles: ADMIN, reply: Config },
  putConfig: { tag: "cluster", method: "PUT", path: "/config", summary: "Replace the configuration", roles: ADMIN, query: ConfigQuery, body: Config, reply: Config },
  listQueues: { tag: "cluster", method: "GET", path: "/queues", summary: "List the queues, each before its children", roles: ["admin", "viewer", "tenant"], reply: pageOf(Queue) },

  submitApp: { tag: "apps", method: "POST", path: "/apps", summary: "Submit an application", roles: OWNERS, body: Submission, creates: true, reply: App },
  listApps: { tag: "apps", method: "GET", path: "/apps", summary: "List applications, newest first", roles: OWNERS, query: AppsQuery, reply: pageOf(App) },
  getApp: { tag: "apps", method: "GET", path: "/apps/{id}", summary: "Read an application", roles: OWNERS_AND_MASTER, reply: App },
  cancelApp: { tag: "apps", method: "DELETE", path: "/apps/{id}", summary: "Cancel an application", roles: OWNERS, reply: App },
  readEvents: { tag: "apps", method: "GET", path: "/apps/{id}/events", summary: "Read an application's events", roles: OWNERS_AND_MASTER, query: EventsQuery, reply: EventsReply },
  explainApp: { tag: "apps", method: "GET", path: "/apps/{id}/explain", summary: "Say why each ask of an application waits", roles: OWNERS_AND_MASTER, reply: Explanation },

  listContainers: { tag: "containers", method: "GET", path: "/containers", summary: "List live and finished containers", roles: OWNERS_AND_MASTER, query: ContainersQuery, reply: pageOf(Container) },
  getContainer: { tag: "containers", method: "GET", path: "/containers/{id}", summary: "Read a container and its usage", roles: OWNERS_AND_MASTER, reply: Container },
  readLogs: { tag: "containers", method: "GET", path: "/containers/{id}/logs", summary: "Read a container's output", roles: OWNERS_AND_MASTER, query: LogsQuery, reply: "bytes" },

  register: { tag: "masters", method: "POST", path: "/apps/{id}/attempts", summary: "Register a master, fencing earlier attempts", roles: OWNERS_AND_MASTER, body: z.strictObject({}), creates: true, reply: Registration },
  allocate: { tag: "masters", method: "POST", path: "/apps/{id}/allocate", summary: "Ask for, start and release containers, and read events", roles: OWNERS_AND_MASTER, body: AllocateRequest, reply: AllocateReply },
  finishApp: { tag: "masters", method: "POST", path: "/apps/{id}/finish", summary: "Finish an application and stop what is left", roles: OWNERS_AND_MASTER, body: FinishRequest, reply: App },

  listNodes: { tag: "nodes", method: "GET", path: "/nodes", summary: "List nodes by name", roles: OBSERVERS, query: NodesQuery, reply: pageOf(Node) },
  getNode: { tag: "nodes", method: "GET", path: "/nodes/{name}", summary: "Read a node and its usage", roles: [...OBSERVERS, "node"], reply: Node },
  removeNode: { tag: "nodes", method: "DELETE", path: "/nodes/{name}", summary: "Remove a node; its containers finish as lost", roles: ADMIN, reply: Node },
  resizeNode: { tag: "nodes", method: "PUT", path: "/nodes/{name}/capacity", summary: "Change a node's capacity", roles: ADMIN, body: CapacityRequest, reply: ShrinkPlan },
  drainNode: { tag: "nodes", method: "PUT", path: "/nodes/{name}/drain", summary: "Take all work off a node", roles: ["admin", "node"], body: DrainRequest, reply: ShrinkPlan },
  undrainNode: { tag: "nodes", method: "DELETE", path: "/nodes/{name}/drain", summary: "Let a node take work again", roles: ADMIN, reply: ShrinkPlan },

  enrolNode: { tag: "agents", method: "POST", path: "/nodes", summary: "Enrol a machine", roles: ["admin", "join"], body: Enrolment, creates: true, reply: Issued },
  openSocket: { tag: "agents", method: "GET", path: "/nodes/{name}/socket", summary: "Speak the agent protocol over a WebSocket", roles: ["node"], reply: "socket" },
  heartbeat: { tag: "agents", method: "POST", path: "/nodes/{name}/heartbeat", summary: "Speak the agent protocol over plain HTTP", roles: ["node"], body: Heartbeat, reply: Orders },

  whoami: { tag: "tokens", method: "GET", path: "/whoami", summary: "Describe the calling token", roles: ["admin", "viewer", "tenant", "join"], reply: Identity },
  createToken: { tag: "tokens", method: "POST", path: "/tokens", summary: "Create a token", roles: ADMIN, body: TokenRequest, creates: true, reply: Issued },
  listTokens: { tag: "tokens", method: "GET", path: "/tokens", summary: "List tokens", roles: ADMIN, query: z.strictObject(pageFields), reply: pageOf(Token) },
  revokeToken: { tag: "tokens", method: "DELETE", path: "/tokens/{id}", summary: "Revoke a token", roles: ADMIN, reply: Token },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;

type Checked<Name extends RouteName, Part extends string> =
  (typeof ROUTES)[Name] extends Record<Part, z.ZodType<infer T>> ? T : undefined;

export type QueryOf<Name extends RouteName> = Checked<Name, "query">;
export type BodyOf<Name extends RouteName> = Checked<Name, "body">;
