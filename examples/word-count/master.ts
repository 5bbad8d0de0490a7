/** A managed master: shares the files among workers, and adds up what they print. It keeps no state of its own. */
import { type Container, isBlameless, Master, succeeded } from "heddle/client";

const WORKERS = 4;
const RETRIES = 2;

const master = await Master.fromEnvironment();
console.error(`Attempt ${master.attempt}, process ${process.pid}`);

// `count` is the total ever wanted, so an attempt that repeats this gets no extra workers.
master.ask({
  name: "count",
  count: WORKERS,
  resources: { cpuMillis: 250, memoryMiB: 256 },
  retries: RETRIES,
  requeue: true,
  launch: {
    command: [process.execPath, `${import.meta.dirname}/count.ts`, ...process.argv.slice(2)],
    cwd: process.cwd(),
  },
});

/** The container that did each share, and those that failed at it. Hearing of one twice changes neither. */
const done = new Map<number, string>();
const failed = Array.from({ length: WORKERS }, () => new Set<string>());

for await (const { id, index, outcome } of finishedContainers()) {
  if (outcome === undefined || isBlameless(outcome)) continue;
  if (succeeded(outcome)) done.set(index, id);
  else if (failed[index]?.add(id).size === RETRIES + 1)
    await master.finish("failed", `${id} ${outcome.message}`.slice(0, 1000));
  if (done.size === WORKERS) break;
}

if (done.size === WORKERS) {
  const totals = new Map<string, number>();
  for (const id of done.values()) {
    const counts: [string, number][] = JSON.parse(await master.logText(id));
    for (const [word, count] of counts) totals.set(word, (totals.get(word) ?? 0) + count);
  }
  for (const [word, count] of [...totals].sort(([, a], [, b]) => b - a)) console.log(`${count} ${word}`);
  await master.finish("succeeded", `${totals.size} different words`);
}

/** First those that earlier attempts may have heard of, and then each new one. */
async function* finishedContainers(): AsyncGenerator<Container> {
  yield* master.containers({ state: "finished" });
  for await (const event of master.events()) {
    if (event.type === "container.finished") yield event.container;
    if (event.type === "ask.expired") await master.finish("failed", `no room for workers: ${event.message}`);
  }
}
