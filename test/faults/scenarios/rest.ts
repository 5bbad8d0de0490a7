/** Once the faults are over, all work must finish by itself, every machine must be usable, and nothing may be left. */
import { isDelivered } from "../../../src/core/cluster/state.ts";
import { appId, containerId } from "../../../src/protocol/ids.ts";
import { PROMISES } from "../checks/promises.ts";
import type { Machine } from "../fleet/machine.ts";
import { launchOf } from "../fleet/programs.ts";
import { brief, run } from "../run.ts";
import { putUpWith } from "../users/client.ts";
import { RETENTION_MS, someConfig } from "../users/demands.ts";
import type { Users } from "../users/users.ts";
import { world } from "../world.ts";

/** Longer than any timeout, and shorter than the wait for an audit, which would hide a message that stayed lost. */
const STALL_MS = 240_000;
const MOST_WAIT_MS = 2 * 3_600_000;
/** What a cluster keeps when it has no work. */
const LASTING = ["migrations", "journal", "patrol"];

export async function comeToRest(users: Users): Promise<void> {
  const { books, machines, deployment } = world;
  const working = machines.filter(({ isOn }) => isOn);
  await until(users, "every call is answered", () => users.openOrders === 0);
  await deployment.network.drain();
  // Before any new order, since that would bring a node whatever it had missed.
  await Promise.all(working.map((machine) => until(users, `${machine.name} catches up`, () => isUpToDate(machine))));
  await makeRoom(users);
  await until(users, "every application finishes", () => books.apps.values().every(({ final }) => final));
  await until(users, "every wait ends", () => users.openErrands === 0);
  await Promise.all(working.filter(({ spec }) => !spec.endsInMs).map((machine) => fill(machine, users)));
  await until(users, "every machine is empty", () => working.every(({ keeper }) => keeper.records.size === 0));
  await readBack(users);
  await dismantle(users);
}

async function until({ admin }: Users, what: string, holds: () => boolean): Promise<void> {
  const { books, deployment } = world;
  const since = run.time.now;
  while (!holds()) {
    await run.sleep(Math.min(Math.max((run.time.now - since) / 4, 100), 10_000));
    const stalledMs = run.time.now - Math.max(since, books.lastEventAt);
    // Only a call makes up for the coordinator's own alarm.
    if (deployment.coordinator.hasDroppedAlarm) await admin.getCluster();
    if (stalledMs < STALL_MS && run.time.now - since < MOST_WAIT_MS) continue;
    // For the trace.
    for (const { id, final } of books.apps.values()) if (!final) await admin.explainApp(appId(id));
    await admin.listNodes();
    run.violate(PROMISES.progress, `waited in vain until ${what}`);
  }
}

/** It has all that the coordinator has decided for it, and the coordinator has all its news. */
function isUpToDate({ name, keeper: { records } }: Machine): boolean {
  const wanted = [...world.books.containers.values()].filter(
    (container) => container.host.name === name && container.state !== "finished" && isDelivered(container),
  );
  return (
    wanted.length === records.size &&
    wanted.every(({ id, state, stop, notice, sent, renewal, withheld }) => {
      const record = records.get(containerId(id));
      if (record?.state !== "running" || state === "allocated") return false;
      if (stop !== undefined) return record.stop !== undefined;
      const isAnswered = renewal === undefined && (sent === undefined || withheld !== undefined);
      return isAnswered && record.eviction?.deadlineAt === notice?.deadlineAt;
    })
  );
}

/** Undoes what users did to keep work from running, and ends the work that would never end. */
async function makeRoom({ admin }: Users): Promise<void> {
  await admin.putConfig(someConfig(true));
  for (const { name, state, capacity, endsAt } of (await admin.listNodes()).items) {
    const { capacity: resources } = world.machines.find((machine) => machine.name === name) as Machine;
    if (brief(capacity) !== brief(resources)) await admin.resizeNode(name, { resources }).catch(putUpWith);
    if (state !== "ready" && endsAt === undefined) await admin.undrainNode(name).catch(putUpWith);
  }
  for (const { id, name, final } of world.books.apps.values())
    if (!final && name.startsWith("service")) await admin.cancelApp(appId(id));
}

/** Room that was leaked, or a node that is wrongly shunned, shows when one container needs the whole machine. */
async function fill({ name, capacity }: Machine, users: Users): Promise<void> {
  const ask = {
    name: "all",
    resources: capacity,
    placement: { nodes: [name] },
    launch: launchOf({ ask: "all", durationMs: 10 }),
  };
  const { id } = await users.admin.submitApp({ name: `all of ${name}`, tenant: "blue", asks: [ask] });
  const app = world.books.apps.values().find((known) => appId(known.id) === id);
  await until(users, `${name} runs a container of its full size`, () => app?.final?.state === "succeeded");
}

/** From a fresh start, so that it comes from storage. The check of replies compares each event. */
async function readBack({ admin }: Users): Promise<void> {
  const { apps, containers } = world.books;
  world.deployment.coordinator.crash();
  for (const { id, events } of apps.values()) {
    const { cursor } = await admin.readEvents(appId(id), { after: 0 });
    if (cursor !== Math.min(events.length, 1000))
      run.violate(PROMISES.durable, `app-${id} had ${events.length} events, and has ${cursor}`);
  }
  const listed = await Array.fromAsync(admin.containers());
  if (listed.length !== containers.size)
    run.violate(PROMISES.durable, `there were ${containers.size} containers, and ${listed.length} are listed`);
}

async function dismantle({ admin }: Users): Promise<void> {
  const { machines, deployment, witness } = world;
  for (const { id } of witness.live) run.violate(PROMISES.tidiness, `${id} still runs`);
  for (const machine of machines) machine.powerOff();
  await deployment.network.drain();
  for (const { name } of (await admin.listNodes()).items) await admin.removeNode(name).catch(putUpWith);
  await run.sleep(1.5 * RETENTION_MS);
  await admin.getCluster();
  await run.sleep(1.5 * RETENTION_MS);
  for (const [table, rows] of deployment.coordinator.storage.rowCounts())
    if (rows > 0 && !LASTING.includes(table)) run.violate(PROMISES.tidiness, `the table ${table} has ${rows} rows`);
  for (const { site, storage, isIdle, hasDroppedAlarm } of deployment.objects) {
    const { values, alarm } = storage.durable;
    const keys = [...values.keys()].filter((key) => !LASTING.includes(key.replace(/ \d+$/, "")));
    if (!hasDroppedAlarm && (keys.length > 0 || alarm !== undefined || !isIdle))
      run.violate(PROMISES.tidiness, `${site} is ${isIdle ? "idle" : "awake"}, with ${brief({ keys, alarm })}`);
  }
}
