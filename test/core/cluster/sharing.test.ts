/** Random trees of queues under random demand. Every step also passes the invariant checker. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { leavesOf, nameInTenant } from "../../../src/core/cluster/scheduling/queue-tree.ts";
import { allWrites, restore } from "../../../src/core/cluster/snapshot.ts";
import { Config } from "../../../src/protocol/schemas/config.ts";
import { given, LAUNCH, leaseFor, size } from "./given.ts";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 400);
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const amounts = (most) =>
  fc.record({
    cpu: maybe(fc.integer({ min: 1, max: most })),
    gpus: fc.constantFrom(undefined, undefined, undefined, 1, 2),
    memory: fc.oneof(
      { weight: 3, arbitrary: fc.constant(undefined) },
      fc.integer({ min: 1, max: 2 * most }).map((n) => `${n}Gi`),
    ),
  });
const queue = (children) =>
  fc.record({
    weight: fc.integer({ min: 1, max: 4 }),
    min: amounts(children ? 8 : 4),
    max: maybe(amounts(20)),
    order: fc.constantFrom("fair", "fifo", "short-first"),
    queues: children ? maybe(children) : fc.constant(undefined),
  });
const pair = (child) => fc.record({ x: child, y: child });
const config = fc
  .record({
    tenants: fc.record({ red: queue(pair(queue(pair(queue())))), blue: queue(pair(queue())), green: queue() }),
    policy: fc.record({ fairShareAfter: maybe(fc.constant("20s")) }),
  })
  .map((document) => JSON.parse(JSON.stringify(document)))
  .filter((document) => Config.safeParse(document).success);

const placement = fc.oneof(
  { weight: 5, arbitrary: fc.constant(undefined) },
  ...[
    { labels: { zone: "a" } },
    { spread: { by: "node" } },
    { spread: { by: "zone", max: 2 } },
    { same: "zone" },
    { avoidNodes: ["n0"] },
  ].map((rule) => fc.constant(rule)),
);
const demand = fc.record({
  leaf: fc.nat(),
  count: fc.integer({ min: 1, max: 12 }),
  resources: fc.constantFrom("1cpu 1Gi", "1cpu 1Gi", "1cpu 4Gi", "2cpu 1Gi", "3cpu 6Gi", "0.5cpu", "1cpu 1Gi 1gpu"),
  placement,
  relation: fc.constantFrom(undefined, undefined, undefined, "near", "apartFrom", "master"),
  priority: fc.nat(2),
  manner: fc.record(
    {
      execution: fc.constantFrom("guaranteed", "guaranteed", "any", "opportunistic"),
      promote: fc.constantFrom("in-place", "relocate", "never"),
      onPreempt: fc.constantFrom("stop", "pause", "demote"),
      gang: fc.constantFrom(false, true),
      lease: fc.constantFrom("forever", leaseFor("1h"), leaseFor("2h")),
    },
    { requiredKeys: [] },
  ),
});
const nodes = fc.array(fc.constantFrom("4cpu 8Gi", "8cpu 16Gi", "2cpu 8Gi 2gpu"), { minLength: 1, maxLength: 4 });

function start(document, capacities) {
  const fleet = capacities.map((capacity, i) => [`n${i}`, { capacity, labels: { zone: i % 2 === 0 ? "a" : "b" } }]);
  const cluster = given({
    ...document,
    policy: { ...document.policy, masterTimeout: "100d" },
    nodes: Object.fromEntries(fleet),
  });
  const names = [];
  const submit = ({ leaf, count, resources, placement: rules, relation, priority, manner }) => {
    const leaves = leavesOf(cluster.state.root);
    const chosen = leaves[leaf % leaves.length];
    const ask = {
      name: "main",
      count,
      resources: size(resources),
      launch: LAUNCH,
      requeue: true,
      placement: rules,
      ...manner,
    };
    const related = {
      name: "side",
      count: 2,
      resources: size("1cpu"),
      launch: LAUNCH,
      requeue: true,
      placement: { [relation]: "main" },
    };
    const extras =
      relation === "master"
        ? { master: { resources: size("1cpu"), launch: LAUNCH } }
        : relation && { asks: [ask, related] };
    const name = `app${names.length}`;
    const refusal = cluster.submit(name, {
      tenant: chosen.path.split("/")[0],
      queue: nameInTenant(chosen),
      priority,
      asks: [ask],
      ...extras,
    });
    if (refusal === undefined) names.push(name);
  };
  return { cluster, names, submit };
}

const events = (cluster, matches) => [...cluster.log.values()].flat().filter(matches);
const evictions = (cluster) => events(cluster, ({ type }) => type === "container.preempting").length;

function passMinutes(cluster, minutes) {
  for (let turn = 0; turn < minutes * 4; turn++) {
    cluster.wait("15s");
    cluster.agents();
    for (const node of cluster.state.nodesByName.keys()) cluster.measure(node, 0.4);
  }
}

test("under constant demand, evictions stop", async () => {
  let evicted = 0;
  const property = fc.property(
    config,
    nodes,
    fc.array(demand, { minLength: 2, maxLength: 8 }),
    (document, capacities, demands) => {
      const { cluster, submit } = start(document, capacities);
      for (const next of demands) {
        submit(next);
        cluster.agents();
        cluster.wait("5s");
      }
      passMinutes(cluster, 5);
      const settled = evictions(cluster);
      cluster.restart();
      passMinutes(cluster, 2);
      expect([evictions(cluster), cluster.state.holds.size, cluster.state.noticed.size]).toEqual([settled, 0, 0]);
      evicted += settled;
    },
  );
  await fc.assert(property, { seed: 3, numRuns: RUNS });
  expect(evicted).toBeGreaterThan(RUNS / 2);
});

test("a queue's min is met from whatever the others have past theirs", async () => {
  const property = fc.property(
    fc.array(fc.nat(6), { minLength: 3, maxLength: 3 }),
    fc.shuffledSubarray([0, 1, 2], { minLength: 3 }),
    (mins, order) => {
      const tenants = Object.fromEntries(mins.map((cpu, i) => [`t${i}`, { min: { cpu } }]));
      const cluster = given({ tenants, nodes: { a: "6cpu", b: "6cpu", c: "6cpu" } });
      for (const i of order) cluster.run(`t${i}`, 100, "1cpu", { tenant: `t${i}` });
      cluster.wait("15s");
      cluster.agents();
      const [, second, third] = order;
      expect(order.map((i) => cluster.live(`t${i}`).length)).toEqual([
        18 - mins[second] - mins[third],
        mins[second],
        mins[third],
      ]);
      expect(evictions(cluster)).toBe(mins[second] + mins[third]);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 60 });
});

const action = fc.record({
  kind: fc.constantFrom(
    ..."submit submit submit exit exit fail release agents agents wait wait resize cancel silence return remove configure restart measure measure starve update shrink shrink drain undrain renew".split(
      " ",
    ),
  ),
  pick: fc.nat(),
  demand,
  config,
  time: fc.constantFrom("1s", "5s", "30s", "30s", "11m"),
  timing: fc.record(
    {
      lease: fc.constantFrom(leaseFor("4s"), leaseFor("40s"), leaseFor("10s", "demote")),
      timeoutMs: fc.constant(20_000),
    },
    { requiredKeys: [] },
  ),
});

/** Past a lease or a node's deadline, all that is left to do is the agent's. */
function expectDeadlinesMet(cluster) {
  cluster.wait("0s");
  const { state, now } = cluster;
  for (const { record, containers } of state.nodes.values()) {
    const staying = [...containers]
      .map((id) => state.containers.get(id))
      .filter(({ stop, sent, renewal }) => (stop ?? sent ?? renewal) === undefined);
    expect(staying.filter(({ lease }) => lease?.endsAt <= now)).toEqual([]);
    if (record.emptyBy <= now) expect(staying).toEqual([]);
    if (!(record.fitBy <= now)) continue;
    const guaranteed = staying.filter(({ execution, isPaused }) => execution === "guaranteed" && !isPaused);
    const cpuMillis = guaranteed.reduce((sum, { resources }) => sum + resources.cpuMillis, 0);
    expect(cpuMillis).toBeLessThanOrEqual(record.capacity.cpuMillis);
  }
}

test("whatever happens, nothing that fits and is allowed waits, no victim could be spared, and none goes unwarned", async () => {
  const property = fc.property(
    config,
    nodes,
    fc.array(action, { maxLength: 50, size: "max" }),
    (document, capacities, actions) => {
      const { cluster, names, submit } = start(document, capacities);
      for (const { kind, pick, demand: next, config: nextConfig, time, timing } of actions) {
        const oneOf = (items) => items[pick % items.length];
        const app = oneOf(names.filter((name) => cluster.liveApp(name) !== undefined));
        const container = app && oneOf(cluster.live(app));
        const node = oneOf([...cluster.state.nodesByName.keys()]);
        ({
          submit: () => submit({ ...next, manner: { ...next.manner, ...timing } }),
          exit: () => container && cluster.exit(container),
          fail: () => container && cluster.exit(container, 1),
          release: () => container && cluster.allocate(app, { release: [container] }),
          agents: () => cluster.agents(),
          wait: () => cluster.wait(time),
          resize: () =>
            app &&
            cluster.allocate(app, {
              asks: [{ name: "main", count: next.count, resources: size(next.resources), placement: next.placement }],
            }),
          cancel: () => app && cluster.cancel(app),
          silence: () => node && cluster.silence(node),
          return: () => node && cluster.report(node),
          remove: () => node && cluster.removeNode(node),
          configure: () => cluster.configure(nextConfig),
          restart: () => cluster.restart(),
          measure: () => node && cluster.measure(node, oneOf([0, 0.3, 1]), { lendsMemory: pick % 2 === 0 }),
          starve: () => node && cluster.report(node, { starved: cluster.holding(node) }),
          shrink: () =>
            node &&
            cluster.shrink(node, oneOf(["1cpu 8Gi", "3cpu 2Gi", "8cpu 16Gi"]), oneOf([time, "0s", time, undefined])),
          drain: () => node && cluster.shrink(node, "drain", oneOf([time, undefined])),
          undrain: () => node && cluster.shrink(node, "undrain"),
          renew: () => container && cluster.renew(container, oneOf([time, time, "forever"])),
          update: () =>
            container && cluster.update(container, `${oneOf(["", "guaranteed", "opportunistic"])} ${next.resources}`),
        })[kind]();
        expect(cluster.state.hasUnfinishedPass).toBe(false);
        expectDeadlinesMet(cluster);
      }

      const records = () => JSON.parse(JSON.stringify([...allWrites(cluster.state)].sort()));
      const stored = records();
      cluster.state = restore(cluster.stored(), cluster.now);
      expect(records()).toEqual(stored);
      cluster.step();

      for (const log of cluster.log.values()) {
        for (const [at, { type, container }] of log.entries()) {
          if (type !== "container.finished" || container.outcome.reason !== "preempted") continue;
          const warning = log
            .slice(0, at)
            .findLast((event) => event.container?.id === container.id && /preempting|spared/.test(event.type));
          expect(warning?.type).toBe("container.preempting");
        }
      }
      for (const name of names.filter((app) => cluster.liveApp(app) !== undefined)) {
        expect(cluster.explain(name).asks.map(({ reason }) => reason)).not.toContain("in-line");
      }
    },
  );
  await fc.assert(property, { seed: 5, numRuns: RUNS });
});
