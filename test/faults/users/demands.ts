/** What simulated users ask for. All of it fits the first machine alone, so it can finish whichever others are gone. */
import type { Change } from "../../../src/client/updates.ts";
import { MASTER_ASK } from "../../../src/protocol/ids.ts";
import type { Submission } from "../../../src/protocol/schemas/apps.ts";
import type { AskRequest, Launch } from "../../../src/protocol/schemas/asks.ts";
import type { ConfigDocument } from "../../../src/protocol/schemas/config.ts";
import type { Lease } from "../../../src/protocol/schemas/leases.ts";
import { launchOf, type MasterPlan } from "../fleet/programs.ts";
import { run } from "../run.ts";
import type { Rules } from "../world.ts";

export const TENANTS = ["red", "blue"];
export const RULES: Rules = {
  lostAfterMs: 15_000,
  masterTimeoutMs: 40_000,
  maxCpuMillis: { red: Infinity, blue: 8000 },
};
export const RETENTION_MS = 4 * 3_600_000;

const SIZES = [
  { cpuMillis: 500, memoryMiB: 512 },
  { cpuMillis: 1000, memoryMiB: 1024 },
  { cpuMillis: 1000, memoryMiB: 2048 },
  { cpuMillis: 2000, memoryMiB: 2048 },
  { cpuMillis: 3000, memoryMiB: 1024 },
];

const PLACEMENTS = [{ labels: { zone: "a" } }, { spread: { by: "node" } }, { same: "zone" }, { avoidNodes: ["m1"] }];

/** `isLenient` gives one under which everything that was ever admitted can run. */
export function someConfig(isLenient = false): ConfigDocument {
  const { chance } = run;
  const limit = <T>(value: T): T | undefined => (isLenient ? undefined : chance.maybe(0.3, value));
  return {
    tenants: {
      red: {
        weight: chance.between(1, 3),
        min: { cpu: chance.pick([2, 4, 6]) },
        opportunisticMax: limit({ cpu: 4 }),
        queues: {
          default: { order: chance.pick(["fair", "fifo", "short-first"]), max: limit({ cpu: 4 }) },
          etl: { min: { cpu: 2 }, maxLease: limit("40s") },
        },
      },
      blue: { min: { cpu: chance.pick([0, 2, 4]) }, max: { cpu: limit(5) ?? RULES.maxCpuMillis.blue / 1000 } },
    },
    policy: {
      oversubscription: { warmup: "4s", window: "12s" },
      preemptionGrace: chance.pick(["0s", "2s", "8s"]),
      fairShareAfter: limit("10s"),
      leaseWarning: "4s",
      holdPatience: chance.pick(["20s", "2m"]),
      startTimeout: "10s",
      unreachableAfter: chance.pick(["15s", "24s"]),
      lostAfter: `${RULES.lostAfterMs}ms`,
      masterTimeout: `${RULES.masterTimeoutMs}ms`,
      outageGrace: "90s",
      retention: `${RETENTION_MS}ms`,
    },
  };
}

export function someJob(): Pick<Submission, "asks" | "onFailure"> {
  const { chance } = run;
  const asks = [someAsk("main"), ...(chance.odds(0.2) ? [someAsk("side")] : [])];
  for (const ask of asks) {
    Object.assign(ask, { retries: chance.between(0, 2), timeoutMs: chance.maybe(0.1, 20_000) });
    // An index that outlasts such a lease makes way for the next, so one that always ran again might never finish.
    if (typeof ask.lease === "object" && ask.lease.onExpiry === "demote") ask.requeue = false;
    if (chance.odds(chance.taste("gangs", [0, 0.2, 0.5])))
      Object.assign(ask, {
        gang: true,
        count: chance.between(2, 3),
        resources: SIZES[1],
        placement: undefined,
        maxRunning: undefined,
      });
  }
  return { asks, onFailure: chance.maybe(0.1, "stop") };
}

/** It runs until it is cancelled. */
export function someService(): Pick<Submission, "asks"> {
  const { chance } = run;
  const launch = someLaunch("service", chance.maybe(0.4, 20_000));
  const lease = chance.maybe(0.3, "forever" as const);
  return { asks: [{ ...someAsk("service"), count: chance.between(1, 4), restart: "always", lease, launch }] };
}

export function someMasterPlan(): MasterPlan {
  const bare = { ...someAsk("bare"), count: run.chance.between(1, 3), launch: undefined };
  return { asks: [bare, { ...someAsk("main"), count: run.chance.between(1, 3) }], launch: someLaunch("bare", 10_000) };
}

export function someManaged(): Pick<Submission, "master"> {
  const launch = launchOf({ ask: MASTER_ASK, masterOf: someMasterPlan() }, 1000);
  return { master: { resources: SIZES[0], launch, lease: run.chance.maybe(0.2, { durationMs: 30_000 }) } };
}

export function someChange(): Change {
  const { chance } = run;
  const execution = chance.pick(["guaranteed", "opportunistic"] as const);
  const [resources, lease] = [chance.pick(SIZES), someLease()];
  const change = chance.pick([{ resources }, { execution }, { lease }, { resources, execution }, { resources, lease }]);
  return { ...change, timeoutMs: chance.pick([undefined, 0, 5000]) };
}

function someAsk(name: string): AskRequest {
  const { chance } = run;
  const execution = chance.maybe(
    chance.taste("borrowing", [0.1, 0.5, 0.7]),
    chance.pick(["any", "opportunistic"] as const),
  );
  return {
    name,
    count: chance.between(1, 6),
    resources: { ...chance.pick(SIZES), gpus: chance.maybe(chance.taste("GPUs", [0, 0, 0.1, 0.6]), 1) },
    execution,
    promote: execution && chance.maybe(0.9, chance.taste("promotion", ["in-place", "relocate"] as const)),
    onPreempt: chance.pick([undefined, "pause", "demote"] as const),
    lease: chance.maybe(chance.taste("leases", [0, 0.3, 0.7]), someLease()),
    placement: chance.maybe(0.2, chance.pick(PLACEMENTS)),
    ports: chance.maybe(0.1, ["rpc"]),
    maxRunning: chance.maybe(0.1, 2),
    launch: someLaunch(name, chance.span(chance.taste("shortest work", [20, 1000, 10_000]), 30_000)),
  };
}

function someLease(): Lease {
  return { durationMs: run.chance.span(3000, 40_000), onExpiry: run.chance.pick(["stop", "demote"] as const) };
}

function someLaunch(ask: string, durationMs: number | undefined): Launch {
  const { chance } = run;
  const program = { ask, durationMs, failureOdds: chance.pick([0, 0, 0.3]), busy: chance.pick([0, 0.2, 0.9]) };
  return launchOf(program, chance.pick([undefined, 0, 2000]));
}
