/** Loads batches into memory, and prints how many MiB it uses before each. It never takes more than it has been given. */
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const MIB = 1024 * 1024;
const BATCHES = 16;
const BATCH_MIB = 16;

const loaded: Buffer[] = [];
while (loaded.length < BATCHES) {
  const usedMiB = Math.ceil(process.memoryUsage.rss() / MIB);
  console.log(usedMiB);
  // A process that passes its size is killed, so it leaves a batch to spare.
  while (usedMiB + 2 * BATCH_MIB > sizeMiB()) await sleep(20);
  loaded.push(Buffer.alloc(BATCH_MIB * MIB, loaded.length + 1));
}

/** The environment has the size that it started with. The status file has the one in force. */
function sizeMiB(): number {
  return JSON.parse(readFileSync(process.env.HEDDLE_STATUS_FILE ?? "", "utf8")).resources.memoryMiB;
}
