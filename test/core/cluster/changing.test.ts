/** Updates, cancels and exits at random, against machines whose messages are lost, repeated and reordered. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { add, fits, NOTHING } from "../../../src/protocol/resources.ts";
import { given, LAUNCH, size } from "./given.ts";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 400);
const CAPACITY = "6cpu 6Gi";

/** What really runs on one machine, going only by the wanted sets that reach it. */
class Machine {
  containers = new Map();
  generation = 0;

  take({ generation, starting, running, stopping, launches, terms = [] }, deniesShrink) {
    if (generation < this.generation) return;
    this.generation = generation;
    const listed = new Set([...starting, ...running, ...stopping.map(({ id }) => id)]);
    for (const id of this.containers.keys()) if (!listed.has(id)) this.containers.delete(id);
    for (const { resources, containers } of launches) {
      for (const { id } of containers)
        if (!this.containers.has(id)) this.containers.set(id, { resources, startedAt: 1 });
    }
    for (const { id, update } of terms) {
      const container = this.containers.get(id);
      if (update === undefined || container === undefined || container.outcome || container.update?.id >= update.id)
        continue;
      const isDenied = deniesShrink && update.resources.memoryMiB < container.resources.memoryMiB;
      container.update = { id: update.id, denied: isDenied ? { code: "memory-in-use", message: "" } : undefined };
      if (!isDenied) container.resources = update.resources;
    }
    for (const { id, ...outcome } of stopping) this.containers.set(id, { outcome, ...this.containers.get(id) });
  }

  get used() {
    return [...this.containers.values()]
      .filter(({ outcome }) => !outcome)
      .reduce((sum, { resources }) => add(sum, resources), NOTHING);
  }

  get statuses() {
    return [...this.containers].map(([id, { resources: _, ...status }]) => structuredClone({ id, ...status }));
  }
}

const action = fc.record({
  kind: fc.constantFrom(
    ..."ask ask update update update update cancel release start exit send send deliver deliver deliver speak speak hear hear hear wait restart".split(
      " ",
    ),
  ),
  pick: fc.nat(),
  resources: fc.constantFrom("1cpu 1Gi", "2cpu 1Gi", "1cpu 3Gi", "3cpu 3Gi", "5cpu 1Gi", "7cpu 1Gi"),
  execution: fc.constantFrom("guaranteed", "guaranteed", "opportunistic", ""),
  timeoutMs: fc.constantFrom(undefined, undefined, 0, 3000),
  flag: fc.boolean(),
});

test("each update ends exactly once, and no machine ever runs more than it has", async () => {
  const endings = new Set();
  const property = fc.property(fc.array(action, { maxLength: 150, size: "max" }), (actions) => {
    const tenants = { red: { min: { cpu: 4 }, max: { cpu: 8 } }, blue: { opportunisticMax: { cpu: 6 } } };
    const cluster = given({
      tenants,
      policy: { masterTimeout: "1d", preemptionGrace: "4s" },
      nodes: { a: CAPACITY, b: CAPACITY },
    });
    const machines = { a: new Machine(), b: new Machine() };
    const [downward, upward] = [[], []];
    for (const tenant of ["red", "blue"]) cluster.submit(tenant, { tenant });
    const send = (node) => {
      cluster.report(node, { resend: true });
      return { node, wanted: structuredClone(cluster.wanted(node)) };
    };

    for (const [turn, { kind, pick, resources, execution, timeoutMs, flag }] of actions.entries()) {
      const oneOf = (items) => items[pick % items.length];
      /** One of the last few, so that messages are skipped, repeated and taken out of order. */
      const inFlight = (messages) => oneOf(messages.slice(-3));
      const node = oneOf(["a", "b"]);
      const id = oneOf([...cluster.live("red"), ...cluster.live("blue")]);
      const onContainer = (request) => id && cluster.allocate(cluster.nameOf(id), request);
      ({
        ask: () =>
          cluster.allocate(oneOf(["red", "blue"]), {
            asks: [
              {
                name: `ask${turn}`,
                count: 2,
                resources: size(resources),
                execution: execution || "any",
                launch: flag || pick % 3 ? LAUNCH : undefined,
              },
            ],
          }),
        update: () =>
          id && cluster.update(id, flag && execution ? execution : `${execution} ${resources}`, { timeoutMs }),
        cancel: () => onContainer({ cancelUpdate: [id] }),
        release: () => onContainer({ release: [id] }),
        start: () => onContainer({ start: [{ container: id, launch: LAUNCH }] }),
        exit: () =>
          Object.assign(oneOf([...machines[node].containers.values()]) ?? {}, {
            outcome: { reason: "exited", exitCode: 0, message: "" },
          }),
        send: () => downward.push(send(node)),
        deliver: () => downward.length > 0 && machines[inFlight(downward).node].take(inFlight(downward).wanted, flag),
        speak: () => upward.push({ node, containers: machines[node].statuses }),
        hear: () =>
          upward.length > 0 && cluster.report(inFlight(upward).node, { containers: inFlight(upward).containers }),
        wait: () => cluster.wait("2s"),
        restart: () => cluster.restart(),
      })[kind]();
      for (const machine of Object.values(machines)) expect(fits(machine.used, size(CAPACITY))).toBe(true);
    }

    for (let round = 0; round < 4; round++) {
      for (const [node, machine] of Object.entries(machines)) {
        machine.take(send(node).wanted, false);
        cluster.report(node, { containers: machine.statuses });
        expect(fits(machine.used, size(CAPACITY))).toBe(true);
      }
    }
    for (const [id, { resources, outcome }] of Object.values(machines).flatMap(({ containers }) => [...containers])) {
      if (!outcome && cluster.container(id).state === "running")
        expect(cluster.container(id).resources).toEqual(resources);
    }
    for (const tenant of ["red", "blue"]) cluster.cancel(tenant);
    cluster.agents();
    const ends = [...cluster.log.values()].flat().filter(({ update }) => update !== undefined);
    expect(ends.map(({ update }) => update.id).sort((a, b) => a - b)).toEqual(
      Array.from({ length: cluster.state.serials.update }, (_, i) => i + 1),
    );
    for (const { type, code = "" } of ends) endings.add(`${type} ${code}`.trim());
  });
  await fc.assert(property, { seed: 6, numRuns: RUNS });
  expect(endings.size).toBeGreaterThanOrEqual(8);
});
