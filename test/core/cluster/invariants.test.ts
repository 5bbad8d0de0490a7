import * as fc from "fast-check";
import { expect, test } from "vitest";
import { checkInvariants } from "../../../src/core/cluster/invariants.ts";
import { allWrites } from "../../../src/core/cluster/snapshot.ts";
import { given, LAUNCH, size } from "./given.ts";

test.each([
  [
    "a total that drifted",
    (cluster) => Object.assign(cluster.node("a"), { guaranteed: size("3cpu") }),
    "total of node a",
  ],
  ["an overfilled node", (cluster) => Object.assign(cluster.node("a").record, { capacity: size("1cpu") }), "overfills"],
  [
    "an index that runs twice",
    ({ state }) => state.containers.set(2, { ...state.containers.get(2), index: 0 }),
    "twice",
  ],
  [
    "an ask left waiting",
    (cluster) => Object.assign(cluster.node("a").record, { capacity: size("9cpu") }),
    "although it fits",
  ],
  ["a launch dropped early", ({ state }) => state.launchUses.clear(), "launch"],
])("the checker finds %s", (_fault, plant, message) => {
  const cluster = given({ nodes: { a: "2cpu" } });
  cluster.run("etl", 3, "1cpu");
  plant(cluster);
  expect(checkInvariants(cluster.state).join()).toContain(message);
});

const shape = fc.constantFrom("1cpu", "2cpu 1Gi", "0.5cpu 3Gi", "1cpu 1gpu", "1cpu 1licence");
const ask = fc.record(
  {
    name: fc.constantFrom("x", "y"),
    count: fc.nat(6),
    resources: shape.map(size),
    retries: fc.nat(2),
    restart: fc.constantFrom("never", "never", "always"),
    maxRunning: fc.integer({ min: 1, max: 3 }),
  },
  { requiredKeys: ["name", "count", "resources"] },
);
const action = fc.record({
  kind: fc.constantFrom(
    ..."job job outside managed ask start release exit exit exit fail agents agents cancel silence return remove join wait restart".split(
      " ",
    ),
  ),
  pick: fc.nat(),
  ask,
  time: fc.constantFrom("1s", "40s", "6m"),
});

function act(cluster, names, { kind, pick, ask, time }) {
  const oneOf = (items) => items[pick % items.length];
  const app = oneOf(names.filter((name) => cluster.liveApp(name) !== undefined));
  const container = app && oneOf(cluster.live(app));
  const node = oneOf([...cluster.state.nodesByName.keys()]);
  const submit = (fields) => cluster.submit(names[names.push(`app${names.length}`) - 1], fields);
  const actions = {
    job: () => submit({ asks: [{ ...ask, launch: LAUNCH }], onFailure: oneOf(["stop", "continue"]) }),
    outside: () => submit({ asks: [ask] }),
    managed: () => submit({ asks: [ask], master: { resources: size("1cpu"), launch: LAUNCH } }),
    ask: () => app && cluster.allocate(app, { asks: [ask] }),
    start: () => container && cluster.allocate(app, { start: [{ container, launch: LAUNCH }] }),
    release: () => container && cluster.allocate(app, { release: [container] }),
    exit: () => container && cluster.exit(container),
    fail: () => container && cluster.exit(container, 1),
    agents: () => cluster.agents(),
    cancel: () => app && cluster.cancel(app),
    silence: () => node && cluster.silence(node),
    return: () => node && cluster.report(node, { holding: [] }),
    remove: () => node && cluster.removeNode(node),
    join: () => cluster.addNode(oneOf(["a", "b", "c", "d"]), oneOf(["4cpu 8Gi", "2cpu 4Gi 1gpu", "3cpu 1licence"])),
    wait: () => cluster.wait(time),
    restart: () => {
      const records = () =>
        JSON.parse(JSON.stringify([[...allWrites(cluster.state)].sort(), [...cluster.state.containers]]));
      const before = records();
      // A call would be noted, and that is not the restart's doing.
      cluster.isApiDown = true;
      cluster.restart();
      cluster.isApiDown = false;
      expect(records()).toEqual(before);
    },
  };
  actions[kind]();
}

test("whatever happens, the invariants hold, a restart changes nothing, and each container ends exactly once", async () => {
  const property = fc.property(fc.array(action, { maxLength: 80, size: "max" }), (actions) => {
    const cluster = given({ nodes: { a: "4cpu 8Gi", b: "2cpu 4Gi 1gpu", c: "3cpu 1licence" } });
    const names = [];
    for (const next of actions) act(cluster, names, next);
    for (const name of names) if (cluster.liveApp(name) !== undefined) cluster.cancel(name);
    for (const node of [...cluster.state.nodesByName.keys()]) cluster.report(node);
    cluster.agents();

    expect([cluster.state.apps.size, cluster.state.askCounts.total, cluster.launches.size]).toEqual([0, 0, 0]);
    for (const events of cluster.log.values()) {
      const ids = (type) => events.filter((event) => event.type === type).map(({ container }) => container.id);
      expect(ids("container.finished").sort()).toEqual(ids("container.allocated").sort());
      expect(events.findIndex(({ type }) => type === "app.finished")).toBe(events.length - 1);
    }
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
});
