/** Under the default policy, the control plane is away for ten minutes, or sometimes twenty. No running container may suffer for it. */
import { appId, MASTER_ASK } from "../../../src/protocol/ids.ts";
import { PROMISES } from "../checks/promises.ts";
import { OUTAGES } from "../disasters.ts";
import { launchOf } from "../fleet/programs.ts";
import { SECRET } from "../platform/deployment.ts";
import { run } from "../run.ts";
import { connect } from "../users/client.ts";
import { world } from "../world.ts";
import { createWorld } from "./create-world.ts";

const MINUTE_MS = 60_000;
const NODES = 5;
const resources = { cpuMillis: 1000, memoryMiB: 1024 };

export async function outage(): Promise<void> {
  const { chance } = run;
  const capacity = { cpuMillis: 4000, memoryMiB: 8192, gpus: 0 };
  const fleet = Array.from({ length: NODES }, (_, i) => ({ name: `m${i}`, capacity, polls: i === 0 }));
  createWorld(fleet, { lostAfterMs: 5 * MINUTE_MS, masterTimeoutMs: 10 * MINUTE_MS, maxCpuMillis: {} });
  const { machines, witness, books } = world;
  for (const machine of machines) machine.powerOn();
  await run.sleep(2000);
  const short = await submitWork();
  await run.sleep(chance.between(10_000, MINUTE_MS));
  const before = [...witness.live];
  if (before.length !== 4 * NODES) run.violate(PROMISES.progress, `only ${before.length} containers run`);

  // In turn, so that a few seeds are sure to try each.
  const outages = Object.entries(OUTAGES);
  const [kind, begin] = outages[run.seed % outages.length];
  const minutes = chance.pick([10, 10, 20]);
  run.fault(kind, `for ${minutes} minutes`);
  const end = begin();
  // Whether it ends just before a deadline is looked at, or just after, must not matter.
  await run.sleep(minutes * MINUTE_MS + chance.between(0, MINUTE_MS));
  run.note(() => "THE OUTAGE IS OVER");
  end();
  await run.sleep(11 * MINUTE_MS);

  for (const { id, serial, program, outcome } of before) {
    const booked = books.containers.get(serial);
    const hasSurvived =
      program.durationMs === undefined
        ? booked?.state === "running" && outcome === undefined
        : booked?.outcome?.exitCode === 0;
    if (hasSurvived) run.count(outcome === undefined ? "container ran on" : "exit reported afterwards");
    else
      run.violate(
        PROMISES.survival,
        `${id} is ${booked?.state} after the outage: ${(booked?.outcome ?? booked?.stop)?.message}`,
      );
  }
  if (witness.processes.size !== before.length) run.violate(PROMISES.once, "the outage made something run again");
  if (books.apps.values().find(({ id }) => appId(id) === short)?.final?.state !== "succeeded")
    run.violate(PROMISES.progress, `${short} has not succeeded`);
}

/** It fills the cluster. Gives the job that ends during the outage. */
async function submitWork(): Promise<string> {
  const admin = connect(SECRET);
  const endless = (name: string, count: number) => ({ name, count, resources, launch: launchOf({ ask: name }) });
  const masterOf = { asks: [endless("main", 3)], launch: launchOf({ ask: "bare" }), isCalm: true };
  await admin.submitApp({ name: "managed", master: { resources, launch: launchOf({ ask: MASTER_ASK, masterOf }) } });
  await admin.submitApp({ name: "service", asks: [{ ...endless("service", 4), restart: "always", lease: "forever" }] });
  await admin.submitApp({ name: "gang", asks: [{ ...endless("gang", 4), gang: true }] });
  await admin.submitApp({ name: "leased", asks: [{ ...endless("leased", 4), lease: { durationMs: 60 * MINUTE_MS } }] });
  const launch = launchOf({ ask: "short", durationMs: 5 * MINUTE_MS });
  return (await admin.submitApp({ name: "short", asks: [{ name: "short", count: 4, resources, launch }] })).id;
}
