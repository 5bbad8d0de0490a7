/** A master on the real SDK. Any attempt can take over from any other, at any point. */
import type { Heddle } from "../../../src/client/heddle.ts";
import { Master } from "../../../src/client/master.ts";
import type { Container } from "../../../src/protocol/schemas/containers.ts";
import type { MasterPlan } from "../fleet/programs.ts";
import { Party } from "../platform/timeline.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";
import { optionsFor, putUpWith } from "./client.ts";
import { someChange } from "./demands.ts";

/** Gives its exit code. */
export async function runManagedMaster(env: Record<string, string>, plan: MasterPlan): Promise<number> {
  process.env.HEDDLE_APP = env.HEDDLE_APP;
  try {
    await lead(await Master.fromEnvironment(optionsFor(env.HEDDLE_TOKEN, env.USER)), plan);
    return 0;
  } catch (error) {
    putUpWith(error);
    return 1;
  }
}

/** A master that Heddle does not run. */
export class OutsideMaster {
  readonly #app: string;
  readonly #plan: MasterPlan;
  readonly #connect: () => Heddle;
  #party: Party | undefined;

  constructor(app: string, plan: MasterPlan, connect: () => Heddle) {
    this.#app = app;
    this.#plan = plan;
    this.#connect = connect;
  }

  /** An earlier one that is still alive finds itself fenced. */
  startAfter(delayMs: number): void {
    const party = new Party(`master ${this.#app}`, run.chance.between(-60_000, 60_000));
    this.#party = party;
    run.time.after(delayMs, party, async () => {
      try {
        await lead(await this.#connect().register(this.#app), this.#plan);
      } catch (error) {
        putUpWith(error);
        const isOver = (error as { code?: string }).code === "app-finished";
        if (party === this.#party && !isOver) this.startAfter(2000);
      }
    });
  }

  kill(): void {
    if (this.#party !== undefined) this.#party.isAlive = false;
  }
}

async function lead(master: Master, plan: MasterPlan): Promise<void> {
  const { chance } = run;
  const total = plan.asks.reduce((sum, { count = 1 }) => sum + count, 0);
  const ended = new Set<string>();
  const startIfBare = ({ id, ask, state }: Container): void => {
    if (ask !== "bare" || state !== "allocated" || chance.odds(0.05)) return;
    run.count("start by a master");
    master.start(id, plan.launch);
  };
  if (master.attempt > 1) {
    run.count("master took over");
    for await (const { ask, index } of master.containers({ state: "finished" })) ended.add(`${ask}/${index}`);
  }
  for (const ask of plan.asks) master.ask(ask);
  for (const container of master.live.values()) startIfBare(container);
  let cursor = 0;
  for await (const event of ended.size < total ? master.events() : []) {
    world.replies.onHanded(master.app, event, cursor);
    cursor = event.cursor;
    if (event.type === "app.finished") return;
    if (event.type === "container.allocated") startIfBare(event.container);
    if (
      event.type === "container.finished" &&
      ended.add(`${event.container.ask}/${event.container.index}`).size === total
    )
      break;
    if (event.type === "container.expiring" && chance.odds(0.5))
      master.renew(event.container.id, { durationMs: 20_000 }).catch(putUpWith);
    if (!plan.isCalm && (event.type === "container.allocated" || event.type === "container.started"))
      meddle(master, event.container.id);
    if (chance.odds(0.05)) await run.sleep(chance.span(10, 5000));
  }
  // If the application was cancelled meanwhile, there is nothing left to finish.
  await master.finish("succeeded").catch((error) => {
    if (!/has stopped, so a change was not made/.test(error.message)) throw error;
  });
}

function meddle(master: Master, id: string): void {
  const { chance } = run;
  if (chance.odds(0.25)) master.update(id, someChange()).catch(putUpWith);
  if (chance.odds(0.05)) master.cancelUpdate(id).catch(putUpWith);
  if (chance.odds(0.05)) master.release(id);
}
