/** `heddle explain`, `events`, `wait` and `cancel`. */
import type { Command } from "commander";
import type { App, Heddle } from "../../client/index.ts";
import { describeEnd, describeEvent, totalOf } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { describeExplanation } from "../display/explanation.ts";
import { jsonLine, printable } from "../display/text.ts";
import { wholeNumber } from "../flags.ts";
import { ArrayProgress } from "../run/array-progress.ts";
import { noteFailures } from "../run/progress.ts";
import { WaitReporter } from "../run/waiting.ts";
import { findApp } from "../target.ts";
import { exitOnClosedOutput, type Format, show, write } from "../terminal.ts";

const APP = "an application's id, or `last`";

export function addAppCommands(program: Command): void {
  program.command("explain").description("say why an application waits").argument("[id]", APP, "last").action(explain);
  program
    .command("events")
    .description("print an application's events")
    .argument("<id>", APP)
    .option("-f, --follow", "go on until it has finished")
    .option("--after <cursor>", "only those after this one", wholeNumber())
    .action(events);
  program
    .command("wait")
    .description("wait for an application; exit with 0 if it succeeded")
    .argument("<id>", APP)
    .action(wait);
  program.command("cancel").description("cancel an application").argument("<id>", APP).action(cancel);
}

async function explain(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const explanation = await heddle.explainApp(await findApp(heddle, id));
  const app = await heddle.getApp(explanation.app);
  show(flags, explanation, () => describeExplanation(app, explanation));
}

async function events(
  id: string,
  { json, after, follow = false }: Format & { after?: number; follow?: boolean },
): Promise<void> {
  const heddle = connect();
  const app = await findApp(heddle, id);
  exitOnClosedOutput({ isWaiting: follow && (await heddle.getApp(app)).finishedAt === undefined });
  for await (const event of heddle.events(app, { after, follow })) {
    const { cursor, at, type } = event;
    const line = [String(cursor).padStart(5), new Date(at).toISOString(), type.padEnd(19), describeEvent(event)];
    await write("stdout", json ? jsonLine(event) : `${printable(line.join("  "))}\n`);
  }
}

async function wait(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const first = await heddle.getApp(await findApp(heddle, id));
  const app = first.finishedAt === undefined ? await watchToEnd(heddle, first) : first;
  process.exitCode = app.state === "succeeded" ? 0 : 1;
  show(flags, app, () => [describeEnd(app)]);
  if (!flags.json) noteFailures(app);
}

async function watchToEnd(heddle: Heddle, app: App): Promise<App> {
  const reporters = [new WaitReporter(heddle, app.id, totalOf(app, "live")), new ArrayProgress(heddle, app)];
  try {
    for await (const event of heddle.events(app.id, { after: app.cursor }))
      for (const reporter of reporters) reporter.hear(event);
  } finally {
    for (const reporter of reporters) reporter.stop();
  }
  return heddle.getApp(app.id);
}

async function cancel(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const app = await heddle.cancelApp(await findApp(heddle, id));
  show(flags, app, () => [app.state === "cancelled" ? `${app.id} cancelled` : `${app.id} had already ${app.state}`]);
}
