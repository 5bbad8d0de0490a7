/** A managed master: starts a small worker, and doubles its memory whenever it says that it is nearly full. */
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { type Container, Master, succeeded, UpdateError } from "heddle/client";

const NEARLY_FULL = 0.7;

const master = await Master.fromEnvironment();
master.ask({
  name: "worker",
  resources: { cpuMillis: 250, memoryMiB: 128 },
  launch: { command: [process.execPath, `${import.meta.dirname}/worker.ts`] },
});

const tended = new Set<string>();
// An earlier attempt may have started the worker, and then its start is not told again.
for (const worker of master.live.values()) if (worker.state === "running") void tend(worker);

for await (const event of master.events()) {
  if (event.type === "container.started") void tend(event.container);
  if (event.type === "ask.expired") await master.finish("failed", `no room for the worker: ${event.message}`);
  if (event.type !== "container.finished") continue;
  const { outcome, resources } = event.container;
  if (outcome && succeeded(outcome)) await master.finish("succeeded", `the worker grew to ${resources.memoryMiB} MiB`);
  else await master.finish("failed", outcome?.message);
}

async function tend({ id, resources }: Container): Promise<void> {
  if (tended.has(id)) return;
  tended.add(id);
  let { memoryMiB } = resources;
  try {
    for await (const usedMiB of createInterface(Readable.from(master.logs(id, { follow: true })))) {
      if (Number(usedMiB) < NEARLY_FULL * memoryMiB) continue;
      const grown = await master.resize(id, { memoryMiB: 2 * memoryMiB }, { timeoutMs: 60_000 });
      ({ memoryMiB } = grown.resources);
      console.log(`${id} used ${usedMiB} MiB, and now has ${memoryMiB}`);
    }
  } catch (error) {
    if (!(error instanceof UpdateError)) throw error;
    // The worker's end is for the event loop to judge.
    if (["container-ended", "unknown-container", "abandoned"].includes(error.code)) return;
    await master.finish("failed", `${id} cannot grow: ${error.message}`);
  }
}
