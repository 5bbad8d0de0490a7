import { expect, test } from "vitest";
import { checkInvariants } from "../../src/core/cluster/invariants.ts";
import { LAUNCH, Simulation } from "../../src/simulator/engine/simulation.ts";
import { size } from "../core/cluster/given.ts";

/** Nodes of 4 CPUs and 4 GiB. `exits` has the name, reason, second, and seconds done of each process that has ended. */
function simulated(config = {}, nodes = 1) {
  const exits = [];
  const starts = [];
  const simulation = new Simulation(
    { fleet: { nodes, capacity: size("4cpu 4Gi") }, config, forecasts: true },
    {
      onEvent: ({ name }, { what, at }) => what.type === "container.started" && starts.push([name, at / 1000]),
      onExit: ({ name }, { doneMs }, { reason }) =>
        exits.push([name, reason, simulation.clock.now / 1000, Math.round(doneMs / 1000)]),
    },
  );
  const uses = new Map();
  return {
    exits,
    starts,
    run(name, resources, use, seconds, { tenant = "default", ...terms } = {}) {
      uses.set(name, size(use));
      const asks = [{ name: "main", resources: size(resources), launch: LAUNCH, ...terms }];
      simulation.submit(tenant, { name, asks }, { name, durationMs: seconds * 1000, demand: () => uses.get(name) });
    },
    use(name, use) {
      uses.set(name, size(use));
      simulation.onDemandChanged();
    },
    until(seconds) {
      simulation.runUntil(seconds * 1000);
      expect(checkInvariants(simulation.cluster)).toEqual([]);
    },
  };
}

const BORROWS = { execution: "opportunistic" };

test("work starts as soon as there is room, and ends on time", () => {
  const cluster = simulated();
  cluster.run("a", "4cpu", "4cpu", 100);
  cluster.run("b", "4cpu", "4cpu", 50);
  cluster.until(1000);
  expect(cluster.exits).toEqual([
    ["a", "exited", 100, 100],
    ["b", "exited", 150, 50],
  ]);
});

test("idle room is lent after the warm-up, and again only when a peak has left the window", () => {
  const cluster = simulated({ policy: { oversubscription: { warmup: "30s", window: "100s" } } });
  cluster.run("owner", "4cpu", "0cpu", 9000);
  cluster.run("first", "2cpu", "0cpu", 10, BORROWS);
  cluster.until(100);
  cluster.use("owner", "4cpu");
  cluster.until(1000);
  cluster.use("owner", "0cpu");
  cluster.run("second", "2cpu", "0cpu", 10, BORROWS);
  cluster.until(2000);
  expect(cluster.starts.slice(1)).toEqual([
    ["first", 30.25],
    ["second", 1110],
  ]);
});

test("guaranteed work is served first, and borrowers share the CPU that is left", () => {
  const cluster = simulated();
  cluster.run("owner", "4cpu", "0cpu", 1000);
  cluster.run("large", "2cpu", "0cpu", 200, BORROWS);
  cluster.run("small", "1cpu", "0cpu", 200, BORROWS);
  cluster.until(110.25);
  cluster.use("owner", "3cpu");
  cluster.use("large", "1.5cpu");
  cluster.use("small", "0.25cpu");
  cluster.until(2000);
  // With 100 s to go, `large` gets 0.75 of the 1.5 CPUs that it wants, and when `small` has ended, 1.
  expect(cluster.exits).toEqual([
    ["small", "exited", 210.25, 200],
    ["large", "exited", 285.25, 200],
    ["owner", "exited", 1000, 1000],
  ]);
});

test("past evictAt the borrower is evicted once, and runs again from its beginning", () => {
  const cluster = simulated();
  cluster.run("owner", "4Gi", "1Gi", 1000);
  cluster.run("borrower", "2Gi", "2Gi", 200, BORROWS);
  cluster.until(110);
  cluster.use("owner", "2Gi");
  cluster.until(2000);
  expect(cluster.exits).toEqual([
    ["borrower", "pressure", 110.25, 100],
    ["owner", "exited", 1000, 1000],
    ["borrower", "exited", 1200, 200],
  ]);
});

test("a starved borrower moves to a node that has room", () => {
  const cluster = simulated({}, 2);
  cluster.run("owner", "4cpu", "0cpu", 9000);
  cluster.run("other", "4cpu", "4cpu", 50);
  cluster.run("borrower", "1cpu", "1cpu", 200, BORROWS);
  cluster.until(100);
  cluster.use("owner", "4cpu");
  cluster.until(1000);
  expect(cluster.exits.slice(1)).toEqual([
    ["borrower", "relocated", 165, 90],
    ["borrower", "exited", 365, 200],
  ]);
});

test("a paused container keeps what it has done", () => {
  const cluster = simulated({ tenants: { urgent: { min: { cpu: 4 } } }, policy: { preemptionGrace: "0s" } });
  cluster.run("batch", "4cpu", "4cpu", 200, { onPreempt: "pause" });
  cluster.until(100);
  cluster.run("urgent", "4cpu", "4cpu", 50, { tenant: "urgent" });
  cluster.until(1000);
  expect(cluster.exits).toEqual([
    ["urgent", "exited", 150, 50],
    ["batch", "exited", 250, 200],
  ]);
});
