const KiB = 1024;

/** The bounds that the API enforces. `docs/api.md` lists them for users. */
export const LIMITS = {
  nodes: 5_000,
  liveContainers: 100_000,
  containersPerNode: 1_000,
  liveApps: 10_000,
  /** Asks of live applications, whether or not they still wait. */
  asks: 50_000,
  asksPerApp: 10_000,
  /** Those that take work: a tenant without queues is one. */
  queues: 1_000,
  /** Levels of queues below a tenant. */
  queueDepth: 4,
  /** Of one tenant. */
  waitingUpdates: 10_000,
  tokens: 10_000,
  /** Of one tenant that has others beside it: half of what a coordinator serves. `wrangler.toml` sets the same. */
  requestRate: { limit: 5_000, period: 10 },
  containersPerAsk: 1_000_000,
  containersPerGang: 5_000,
  launchBytes: 256 * KiB,
  requestBytes: 1024 * KiB,
  /** Of any list in a request or an agent's message, but for a command. */
  itemsPerList: 10_000,
  pollsPerApp: 100,
  /** Of a cluster. A poll keeps its request in memory, so it counts once more for each KiB of that. */
  polls: 20_000,
  logReadsPerNode: 400,
  /** Of what the other tenants leave of a limit that they share, one tenant may take this much. */
  tenantsPart: 3 / 4,
  waitMs: 60_000,
  eventsPerReply: 2_000,
  /** An application's latest events that always stay readable. */
  eventsKept: 10_000,
  itemsPerPage: 1_000,
  /** The end of each output stream of a failed container that the control plane keeps. */
  tailBytes: 16 * KiB,
  logReadBytes: 256 * KiB,
} as const;
