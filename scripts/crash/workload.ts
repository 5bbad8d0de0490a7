/** Applications of both kinds, one after another, and what their clients were told while things broke. */
import type { Heddle } from "../../src/client/index.ts";
import type { Event } from "../../src/protocol/schemas/events.ts";

export interface Batch {
  app: string;
  count: number;
  heard: Event[];
}

type Lane = (heddle: Heddle, command: string[], count: number) => Promise<Batch>;

/** The master asks for this many at a time, so that its own calls are in flight too. */
const MASTER_AHEAD = 40;

const job: Lane = async (heddle, command, count) => {
  const { id } = await heddle.submitApp({ name: "job", asks: [{ name: "main", count, launch: { command } }] });
  const heard: Event[] = [];
  for await (const event of heddle.events(id)) heard.push(event);
  return { app: id, count, heard };
};

const mastered: Lane = async (heddle, command, count) => {
  const master = await heddle.register((await heddle.submitApp({ name: "mastered" })).id);
  const heard: Event[] = [];
  let done = 0;
  master.ask({ name: "main", count: Math.min(MASTER_AHEAD, count), requeue: true, launch: { command } });
  for await (const event of master.events()) {
    heard.push(event);
    if (event.type !== "container.finished" || event.container.outcome?.reason === "node-lost") continue;
    if (++done === count) await master.finish("succeeded");
    else if (done + MASTER_AHEAD <= count) master.ask({ name: "main", count: done + MASTER_AHEAD });
  }
  await heddle.wait(master.app);
  return { app: master.app, count, heard };
};

export const LANES = [job, mastered];
