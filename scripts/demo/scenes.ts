/** One node and three programs, in five scenes. Each scene begins where the one before it ended. */
import { cpus } from "node:os";
import type { Container } from "../../src/client/index.ts";
import type { TestCluster } from "../../test/support/cluster.ts";
import { check, heading, say } from "./narration.ts";
import { soon, startWitness, type Venue, type Witness } from "./witness.ts";

const NODE = "loom";
/** The node claims eight times the machine's cores, so that it has room to lend however busy the machine is. */
const WHOLE = 8 * Math.max(cpus().length, 2);
const HALF = WHOLE / 2;
const QUARTER = WHOLE / 4;
const WARMUP_S = 2;
const DEADLINE_S = 3;
const LEASE_S = 5;
/** Without room, an update would wait for ever. */
const NOW_OR_NEVER = { timeoutMs: 0 };

export async function play(cluster: TestCluster): Promise<void> {
  await cluster.heddle.putConfig({ policy: { oversubscription: { warmup: `${WARMUP_S}s` } } });
  await cluster.addAgent(NODE, ["--driver", "process", "--cpu", String(WHOLE), "--memory", "4Gi"]);
  say(
    `The server is at ${cluster.url}. This machine has joined as "${NODE}", and claims ${WHOLE} CPUs.`,
    "Every program below is a real process that writes down what it sees, and each scene is checked against its notes.",
  );
  const web = await resize(cluster);
  const batch = await oversubscribe(cluster, web);
  await promote(cluster, web, batch);
  await shrink(cluster, web, batch);
  await runOutLease(cluster);
}

async function resize(venue: Venue): Promise<Witness> {
  heading("1. Resize: more room, and no restart");
  const web = await startWitness(venue, "web", { resources: { ...cpu(QUARTER), memoryMiB: 256 } });
  const before = await web.next();
  say(`"web" starts as process ${before.pid}, with ${QUARTER} CPUs and 256 MiB.`);
  say("It expects a rush, and asks for every CPU of the node and twice the memory.");
  await venue.heddle.resize(web.id, { ...cpu(WHOLE), memoryMiB: 512 }, NOW_OR_NEVER);
  const after = await web.next();
  check(
    `web reads its new size in its status file: ${WHOLE} CPUs and 512 MiB.`,
    [before, after].map(({ status: { resources } }) => [resources.cpuMillis / 1000, resources.memoryMiB]),
    [
      [QUARTER, 256],
      [WHOLE, 512],
    ],
  );
  check(`It is still process ${before.pid}.`, web.pids, [before.pid]);
  return web;
}

async function oversubscribe(venue: Venue, web: Witness): Promise<Witness> {
  heading("2. Oversubscription: what is reserved but idle is lent");
  say(
    "The rush never comes. On paper the node is full, while web does next to nothing.",
    `"batch" asks for ${QUARTER} CPUs of any kind. Heddle watches web for ${WARMUP_S} s, then lends what it leaves unused.`,
  );
  const batch = await startWitness(venue, "batch", { resources: cpu(QUARTER), execution: "any", onPreempt: "pause" });
  const [{ status: lender }, { status: borrower, pid }] = await Promise.all([web.next(), batch.next()]);
  check(`batch runs as process ${pid}, and reads that it is opportunistic.`, borrower.execution, "opportunistic");
  check(
    `web keeps its guarantee, so together they hold ${WHOLE + QUARTER} CPUs on a node of ${WHOLE}.`,
    [lender.execution, (lender.resources.cpuMillis + borrower.resources.cpuMillis) / 1000],
    ["guaranteed", WHOLE + QUARTER],
  );
  return batch;
}

async function promote({ heddle }: Venue, web: Witness, batch: Witness): Promise<void> {
  heading("3. Promotion: borrowed room becomes its own");
  const { pid } = await batch.next();
  say(`web gives back ${HALF} CPUs. Nobody has to ask: Heddle hands the room to batch, where it stands.`);
  await heddle.resize(web.id, cpu(HALF), NOW_OR_NEVER);
  await soon("it is promoted", async () => (await heddle.getContainer(batch.id)).execution === "guaranteed");
  check("batch reads that it is guaranteed now.", (await batch.next()).status.execution, "guaranteed");
  check(`It is still process ${pid}.`, batch.pids, [pid]);
}

async function shrink(venue: Venue, web: Witness, batch: Witness): Promise<void> {
  heading("4. Shrink: the node gets smaller, and no work is lost");
  const { pid } = await batch.next();
  say(
    `The machine's owner wants half of it back within ${DEADLINE_S} s, and the two no longer fit.`,
    "batch has said that it may be paused, which costs less than stopping either.",
  );
  await venue.heddle.resizeNode(NODE, { resources: cpu(HALF), deadlineMs: 1000 * DEADLINE_S });
  await reach(venue, batch, "paused");
  const written = batch.notes.length;
  await web.next(10);
  check("batch is frozen: it wrote nothing while web wrote ten notes.", batch.notes.length - written, 0);
  say(`The node grows back to ${WHOLE} CPUs.`);
  await venue.heddle.resizeNode(NODE, { resources: cpu(WHOLE) });
  await batch.next();
  check(`batch carries on where it was, still as process ${pid}.`, batch.pids, [pid]);
  check("Neither was ever told to stop.", [web.signalledAt, batch.signalledAt], [undefined, undefined]);
}

async function runOutLease(venue: Venue): Promise<void> {
  heading("5. Lease: room that comes back by itself");
  say(`"trial" asks for one CPU for ${LEASE_S} s, and then forgets to leave.`);
  const trial = await startWitness(venue, "trial", { lease: { durationMs: 1000 * LEASE_S } });
  const { allocatedAt, outcome } = await reach(venue, trial, "finished");
  const endsAt = allocatedAt + 1000 * LEASE_S;
  const toldAt = trial.notes[0]?.status.leaseEndsAt ?? Number.NaN;
  check("trial could read from the start when its time would be up.", toldAt >= endsAt, true);
  const heldMs = (trial.signalledAt ?? Number.NaN) - allocatedAt;
  check(
    `It got SIGTERM ${(heldMs / 1000).toFixed(1)} s after the grant, and no sooner.`,
    heldMs >= 1000 * LEASE_S,
    true,
  );
  check("Its end is on record as lease-expired.", outcome?.reason, "lease-expired");
}

function reach({ heddle }: Venue, { id }: Witness, state: Container["state"]): Promise<Container> {
  return soon(`${id} is ${state}`, async () => {
    const container = await heddle.getContainer(id);
    return container.state === state && container;
  });
}

function cpu(count: number): { cpuMillis: number } {
  return { cpuMillis: 1000 * count };
}
