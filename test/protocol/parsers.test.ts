/** The configuration and the agent's messages, damaged at random: each is read or refused, and never breaks the reader. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { isRefusal } from "../../src/protocol/problems.ts";
import { Heartbeat } from "../../src/protocol/schemas/agent.ts";
import { Submission } from "../../src/protocol/schemas/apps.ts";
import { Config } from "../../src/protocol/schemas/config.ts";
import { validate } from "../../src/protocol/validation.ts";
import { given, LAUNCH } from "../core/cluster/given.ts";

const CONFIG = {
  tenants: {
    red: {
      weight: 2,
      min: { cpu: 2, memory: "1Gi" },
      max: { cpu: "4", gpus: 1, extra: { licence: 3 } },
      queues: { default: null, etl: { order: "fifo", maxLease: "12h", min: { cpu: "500m" }, preemptionGrace: "1s" } },
    },
    blue: { opportunisticMax: { cpu: 1 } },
  },
  policy: {
    lostAfter: "5m",
    fairShareAfter: "1m",
    eviction: { size: 2 },
    oversubscription: { cpu: { threshold: 0.5 } },
  },
  nodes: { a: { oversubscription: { memory: { maxRatio: 1, evictAt: 0.9 }, warmup: "1s" } } },
};

const USE = { cpuMillis: 10, memoryMiB: 10 };
const HEARTBEAT = {
  v: 1,
  seq: 1,
  holding: ["c-1", "c-2"],
  machine: {
    capacity: { cpuMillis: 4000, memoryMiB: 4096, extra: { licence: 1 } },
    labels: { zone: "a" },
    endsAt: 2e12,
  },
  containers: [
    { id: "c-1", startedAt: 1, ports: { rpc: 80 }, update: { id: 1 }, renewal: { id: 1 } },
    {
      id: "c-2",
      finishedAt: 2,
      outcome: { reason: "exited", exitCode: 1, message: "" },
      tails: { stdout: { offset: 0, data: "aGk=" } },
    },
  ],
  usage: { ...USE, containers: [{ id: "c-1", ...USE }] },
  forecast: { system: USE, lendsMemory: true, containers: [{ id: "c-1", ...USE }] },
  starved: ["c-3"],
  chunks: [{ read: "r", offset: 0, data: "aGk=", size: 2, state: "open" }],
};

const SUBMISSION = {
  name: "x",
  master: { launch: LAUNCH, lease: "forever" },
  asks: [
    {
      name: "a",
      count: 2,
      ports: ["rpc"],
      launch: { command: ["a", "b"], env: { A: "b" }, files: { f: { base64: "aGk=" } } },
    },
    { name: "b", resources: { cpuMillis: 1 }, lease: { durationMs: 1 }, placement: { nodes: ["a", "b"], near: "a" } },
  ],
};

const NAMES = ["__proto__", "constructor", "toString", "default", "queues", "refused", "a.b", "", "0"];
const scalars = fc.constantFrom(
  null,
  0,
  1,
  -1,
  0.5,
  1e10,
  2 ** 53 - 1,
  1e308,
  "0",
  "1s",
  "100w",
  "9T",
  "c-1",
  "c-3",
  ...NAMES,
);
const junk = fc.oneof({ arbitrary: scalars, weight: 4 }, fc.jsonValue({ maxDepth: 2 }));

/** Every object and list inside it, with each of their keys. */
function slotsOf(value) {
  return Object(value) === value ? Object.keys(value).flatMap((key) => [[value, key], ...slotsOf(value[key])]) : [];
}

/** With up to three values replaced, left out or renamed, as it would come out of JSON. */
function damaged(good) {
  const edit = fc.tuple(
    fc.noBias(fc.nat()),
    fc.constantFrom("replace", "replace", "drop", "rename"),
    junk,
    fc.constantFrom(...NAMES),
  );
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const copy = JSON.parse(JSON.stringify(good));
    for (const [at, how, value, name] of edits) {
      const slots = slotsOf(copy);
      const [holder, key] = slots[at % slots.length];
      const put = (under, what) =>
        Object.defineProperty(holder, under, { value: what, enumerable: true, configurable: true, writable: true });
      const old = holder[key];
      if (how === "replace") put(key, structuredClone(value));
      else if (Array.isArray(holder)) holder.splice(Number(key), 1);
      else if (delete holder[key] && how === "rename") put(name, old);
    }
    return JSON.parse(JSON.stringify(copy));
  });
}

/** Hands what is accepted to `use`, and fails unless both verdicts were common. */
async function checkDamaged(schema, good, seed, use) {
  const verdicts = { accepted: 0, refused: 0 };
  const property = fc.property(damaged(good), (input) => {
    const result = validate(schema, input);
    expect(isRefusal(validate(schema, input, true))).toBe(isRefusal(result));
    verdicts[isRefusal(result) ? "refused" : "accepted"] += 1;
    if (isRefusal(result)) expect(result.detail).toMatch(/^.{5,600}$/s);
    else use(input, result);
  });
  await fc.assert(property, { seed, numRuns: 3000 });
  expect(Math.min(verdicts.accepted, verdicts.refused)).toBeGreaterThan(200);
}

function busyCluster() {
  const cluster = given({ tenants: { red: {} }, nodes: { a: "4cpu 4Gi" } });
  cluster.run("owned", 2, "1cpu 1Gi");
  cluster.run("borrowed", 1, "1cpu 1Gi", { ask: { execution: "opportunistic" } });
  return cluster;
}

test("a configuration that is accepted means the same as YAML, and runs, also after a restart", async () => {
  await checkDamaged(Config, CONFIG, 1, (written, config) => {
    expect(Config.parse(parse(stringify(written)))).toEqual(config);
    const cluster = busyCluster();
    cluster.configure(written);
    cluster.restart("1m");
  });
});

test("an agent's message that is accepted breaks no invariant, also after a restart", async () => {
  await checkDamaged(Heartbeat, HEARTBEAT, 2, (_written, message) => {
    const cluster = busyCluster();
    cluster.report("a", message);
    cluster.restart("1m");
  });
});

test("a submission that is accepted breaks no invariant, also after a restart", async () => {
  await checkDamaged(Submission, SUBMISSION, 3, (written) => {
    const cluster = busyCluster();
    cluster.submit("new", written);
    cluster.agents();
    cluster.restart("1m");
  });
});
