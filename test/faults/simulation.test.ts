import { expect, test } from "vitest";
import { PLANTED } from "./planted.ts";
import { describeFailure, seedsFrom, simulate, totalCounts } from "./pool.ts";

const lines = (text) => text.trim().split(/,\s+/);

const FEATURES = lines(`
  job application succeeded, job application failed, job application cancelled, retry, service restarted, job scaled,
  managed application succeeded, outside application succeeded, master took over, start by a master, outcome released,
  outcome start-timeout, reclaim, outcome preempted, container.spared, configuration changed, gang member started,
  ask.expired, resize, promotion, demotion, update by an operator, update.denied, update.cancelled, opportunistic grant,
  machine oversubscribed, borrower displaced, outcome relocated, outcome pressure, container.paused, container.resumed,
  container.expiring, outcome lease-expired, renewal, outcome node-shrunk, outcome drained, node removed by an admin,
  outcome node-lost, lost node returned, stray stopped, HTTP heartbeat, another tenant's work refused,
  another tenant's container named`);

const FAULTS = lines(`
  request lost, reply lost, request repeated, message delayed, object overloaded, socket cut, socket message repeated,
  crash before commit, crash after commit, commit delayed, write failed, object evicted, coordinator crashed,
  node object crashed, deployment, outage, alarm late, alarm repeated, alarm dropped, agent killed,
  agent crash before write, agent crash after write, update not applied, machine restarted, machine gone for good,
  machine unfit, memory taken, master killed, machine partitioned, network split, clock skew`);

const failuresIn = (results, flags?) =>
  results.filter(({ violation }) => violation !== undefined).map((result) => describeFailure(result, flags));

test("every invariant holds while every feature meets every fault, and after healing all comes to rest", async () => {
  const missing = new Set([...FEATURES, ...FAULTS]);
  // Any change to the code gives each seed another course, so a rare feature may take a few more.
  const onResult = ({ seed, counts }) => {
    for (const name in counts) missing.delete(name);
    return seed >= 100 && missing.size === 0;
  };
  expect(failuresIn(await simulate({ scenario: "storm", seeds: seedsFrom(1, 400), onResult }))).toEqual([]);
  expect([...missing]).toEqual([]);
});

test("a ten-minute outage of the control plane loses no running container", async () => {
  const results = await simulate({ scenario: "outage", seeds: seedsFrom(1, 16) });
  expect(failuresIn(results, "--scenario outage ")).toEqual([]);
  expect(totalCounts(results)).toMatchObject({
    "container ran on": 16 * 16,
    "exit reported afterwards": 16 * 4,
    "everything is down": expect.any(Number),
    "nobody can reach the platform": expect.any(Number),
    "the coordinator is down": expect.any(Number),
    "the coordinator is cut off": expect.any(Number),
  });
});

test("a seed replays exactly, whatever ran before it, traced or not", async () => {
  const seeds = seedsFrom(1, 5);
  const traced = await simulate({ scenario: "storm", seeds: [...seeds, ...seeds.toReversed()], isTraced: true });
  const [forwards, backwards] = [traced.slice(0, 5), traced.slice(5).reverse()];
  expect(backwards).toEqual(forwards);
  expect(new Set(forwards.map(({ trace }) => trace?.join())).size).toBe(5);
  const plain = await simulate({ scenario: "storm", seeds: [5] });
  expect(plain).toEqual([{ ...forwards[4], trace: undefined }]);
});

test.for(Object.keys(PLANTED))("the planted fault %s is caught", async (name) => {
  const { breaks, ...edit } = PLANTED[name];
  const isCaught = ({ violation }) => violation?.startsWith(breaks);
  const results = await simulate({ scenario: "storm", seeds: seedsFrom(1, 500), edits: [edit], onResult: isCaught });
  expect(results.at(-1)?.violation).toContain(breaks);
});

test("a planted fault that no longer matches the source is an error", async () => {
  const edits = [{ file: "src/core/node/reconcile.ts", from: "no such code", to: "" }];
  await expect(simulate({ scenario: "storm", seeds: [1], edits })).rejects.toThrow("no longer has exactly one");
});
