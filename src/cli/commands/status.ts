import type { Command } from "commander";
import type { App, Heddle } from "../../client/index.ts";
import { summarizeWaits } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { containerTable, describeApp, describeContainer, describeFailures } from "../display/apps.ts";
import { paragraphs } from "../display/text.ts";
import { findFailedIndexes } from "../failed-indexes.ts";
import { firstOf } from "../listing.ts";
import { APP_OR_CONTAINER, findApp, isContainerId, tidy } from "../target.ts";
import { type Format, note, print, show } from "../terminal.ts";

interface Flags extends Format {
  all?: boolean;
}

const CONTAINERS_SHOWN = 20;
/** Two pages, so that an array of any size is shown at once. */
const CONTAINERS_SEARCHED = 2000;

export function addStatusCommand(program: Command): void {
  program
    .command("status")
    .description("show an application or a container")
    .argument("<id>", APP_OR_CONTAINER)
    .option("--all", "every container and failed index, not only the latest")
    .action(status);
}

async function status(id: string, flags: Flags): Promise<void> {
  const heddle = connect();
  if (isContainerId(id)) {
    const container = await heddle.getContainer(tidy(id));
    return show(flags, container, () => [describeContainer(container)]);
  }
  const app = await heddle.getApp(await findApp(heddle, id));
  await (flags.json ? showData : showText)(heddle, app, flags);
}

async function showData(heddle: Heddle, app: App, flags: Flags): Promise<void> {
  const [failed, listing] = await Promise.all([
    findFailedIndexes(heddle, app, flags.all ? Infinity : CONTAINERS_SEARCHED),
    flags.all ? firstOf(heddle.containers({ app: app.id })) : undefined,
  ]);
  show(flags, { ...app, failedIndexes: failed.length > 0 ? failed : undefined, containers: listing?.shown }, () => []);
}

async function showText(heddle: Heddle, app: App, { all = false }: Flags): Promise<void> {
  const newest = heddle.containers({ app: app.id, order: "newest", limit: all ? undefined : CONTAINERS_SHOWN + 1 });
  const [{ shown, hasMore }, failed, explanation] = await Promise.all([
    firstOf(newest, all ? Infinity : CONTAINERS_SHOWN),
    findFailedIndexes(heddle, app, all ? Infinity : CONTAINERS_SEARCHED),
    heddle.explainApp(app.id),
  ]);
  const containers = shown.length > 0 ? [containerTable(shown.reverse())] : [];
  print(paragraphs(describeApp(app), containers, describeFailures(app, failed, all), summarizeWaits(explanation)));
  if (hasMore) note(`Only its newest ${CONTAINERS_SHOWN} containers are listed. Add --all for the rest.`);
}
