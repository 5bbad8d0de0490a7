import type { Command } from "commander";
import type { App, Heddle } from "../../client/index.ts";
import { describeEnd, describeEvent, summarizeWaits } from "../../client/wording/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { AppsQuery } from "../../protocol/schemas/apps.ts";
import { connect } from "../connect.ts";
import { appTable, containerTable, describeApp, describeContainer } from "../describe.ts";
import { describeExplanation } from "../explanation.ts";
import { choice, wholeNumber } from "../flags.ts";
import { firstOf } from "../listing.ts";
import { findApp, isContainerId, tidy } from "../target.ts";
import { type Format, jsonLine, note, print, printable, show, write } from "../terminal.ts";

const STATES = ["live", "pending", "running", "succeeded", "failed", "cancelled"];
const CONTAINERS_SHOWN = 20;
const APP = "an application's id, or `last`";

export function addAppCommands(program: Command): void {
  program
    .command("ls")
    .description("list applications, newest first")
    .addOption(choice("--state <state>", "only those in this state", STATES))
    .option("--tenant <name>", "only this tenant's")
    .option("--limit <n>", "at most this many", wholeNumber(1), 50)
    .option("--all", "every one that is kept")
    .action(list);
  program
    .command("status")
    .description("show an application or a container")
    .argument("<id>", "an application's or a container's id, or `last`")
    .option("--all", `list all its containers, not only the first ${CONTAINERS_SHOWN}`)
    .action(status);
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
    .description("wait for an application to finish; exit with 0 if it succeeded")
    .argument("<id>", APP)
    .action(wait);
  program.command("cancel").description("cancel an application").argument("<id>", APP).action(cancel);
}

async function list(flags: Format & AppsQuery & { limit: number; all?: boolean }): Promise<void> {
  const most = flags.all ? Infinity : flags.limit;
  const query = { state: flags.state, tenant: flags.tenant, limit: Math.min(most + 1, LIMITS.itemsPerPage) };
  const { shown, hasMore } = await firstOf(connect().apps(query), most);
  show(flags, shown, () => appTable(shown));
  if (hasMore) note(`These are the newest ${most}. Add --all for the rest.`);
}

async function status(id: string, flags: Format & { all?: boolean }): Promise<void> {
  const heddle = connect();
  if (isContainerId(id)) {
    const container = await heddle.getContainer(tidy(id));
    return show(flags, container, () => describeContainer(container));
  }
  const app = await heddle.getApp(await findApp(heddle, id));
  if (flags.json && !flags.all) return show(flags, app, () => []);
  await showContainers(heddle, app, flags);
  const waits = flags.json ? [] : summarizeWaits(await heddle.explainApp(app.id));
  if (waits.length > 0) print(["", ...waits]);
}

async function explain(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const explanation = await heddle.explainApp(await findApp(heddle, id));
  const app = await heddle.getApp(explanation.app);
  show(flags, explanation, () => describeExplanation(app, explanation));
}

async function showContainers(heddle: Heddle, app: App, flags: Format & { all?: boolean }): Promise<void> {
  const query = { app: app.id, limit: flags.all ? undefined : CONTAINERS_SHOWN + 1 };
  const { shown, hasMore } = await firstOf(heddle.containers(query), flags.all ? Infinity : CONTAINERS_SHOWN);
  show(flags, { ...app, containers: shown }, () => [
    ...describeApp(app),
    ...(shown.length > 0 ? ["", ...containerTable(shown)] : []),
  ]);
  if (hasMore) note(`These are its first ${CONTAINERS_SHOWN} containers. Add --all for the rest.`);
}

async function events(
  id: string,
  { json, after, follow = false }: Format & { after?: number; follow?: boolean },
): Promise<void> {
  const heddle = connect();
  for await (const event of heddle.events(await findApp(heddle, id), { after, follow })) {
    const { cursor, at, type } = event;
    const line = [String(cursor).padStart(5), new Date(at).toISOString(), type.padEnd(19), describeEvent(event)];
    await write("stdout", json ? jsonLine(event) : `${printable(line.join("  "))}\n`);
  }
}

async function wait(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const app = await heddle.wait(await findApp(heddle, id));
  process.exitCode = app.state === "succeeded" ? 0 : 1;
  show(flags, app, () => [describeEnd(app)]);
}

async function cancel(id: string, flags: Format): Promise<void> {
  const heddle = connect();
  const app = await heddle.cancelApp(await findApp(heddle, id));
  show(flags, app, () => [app.state === "cancelled" ? `${app.id} cancelled` : `${app.id} had already ${app.state}`]);
}
