import { beforeAll, expect, test } from "vitest";
import { runTrial } from "../../scripts/crash/trial.ts";
import { type Evidence, violations } from "../../scripts/crash/verdict.ts";

let evidence: Evidence;
beforeAll(async () => {
  evidence = await runTrial({ seed: 1, killsAndCuts: 10, processes: 800 });
}, 300_000);

test("every kind of fault lands on running work, and nothing is lost, run twice or left behind", () => {
  expect(violations(evidence)).toEqual([]);
  expect(new Set(evidence.faults.filter(({ running }) => running > 0).map(({ kind }) => kind)).size).toBe(8);
  expect(evidence.runs.length).toBeGreaterThanOrEqual(800);
});

const finals = ({ accounts }) => accounts[0].events.filter(({ type }) => type === "container.finished");
const exited = ({ accounts }) => accounts[0].containers.find(({ outcome }) => outcome.reason === "exited");
const runOf = (forged) => forged.runs.find(({ container }) => container === exited(forged).id);

test.for([
  ["was lost", (forged) => forged.runs.splice(forged.runs.indexOf(runOf(forged)), 1)],
  ["was started twice", (forged) => forged.runs.push(runOf(forged))],
  ["ran without a grant", (forged) => forged.runs.push({ ...runOf(forged), container: "c-0" })],
  ["ran twice, and no node was lost", (forged) => forged.accounts[0].containers.push(exited(forged))],
  ["has a false outcome", (forged) => exited(forged).outcome.exitCode++],
  ["has 2 final events", (forged) => forged.accounts[0].events.unshift(finals(forged)[0])],
  ["is not stored as it was announced", (forged) => forged.accounts[0].heard[0].at++],
  ["was submitted twice", (forged) => forged.apps.push("a-0")],
  ["was left behind", (forged) => forged.leftovers.push("process 1")],
  [
    "still ran beside its rerun",
    ({ accounts, runs }) => {
      for (const account of accounts) account.events = account.events.filter(({ type }) => type !== "node.changed");
      for (const run of runs) run.overlapped = true;
    },
  ],
  [
    "was given up for no cause",
    ({ accounts }) => {
      for (const account of accounts) account.events = account.events.filter(({ type }) => type !== "node.changed");
    },
  ],
])("the checker finds what %s", ([finding, forge]) => {
  const forged = structuredClone(evidence);
  forge(forged);
  expect(violations(forged)).toContainEqual(expect.stringContaining(finding));
});
