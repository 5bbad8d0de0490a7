import type { Command } from "commander";
import type { App, Container, Heddle, LogStream } from "../../client/index.ts";
import { describeOutcome, nameContainer } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { choice, trimmed, wholeNumber } from "../flags.ts";
import { OutputCopier } from "../run/output.ts";
import { outputMode } from "../run/sink.ts";
import { APP_OR_CONTAINER, findApp, isContainerId, tidy } from "../target.ts";
import { exitOnClosedOutput, type Format, note } from "../terminal.ts";

interface Flags extends Format {
  follow?: boolean;
  stream?: LogStream;
  ask?: string;
  index?: number;
}

export function addLogsCommand(program: Command): void {
  program
    .command("logs")
    .description("print the output of an application or a container")
    .argument("<id>", APP_OR_CONTAINER)
    .option("-f, --follow", "go on until it has finished")
    .option("--index <n>", "only this index of an array", wholeNumber())
    .option("--ask <name>", "only this ask's containers; @master is a managed master's own", trimmed)
    .addOption(choice("--stream <name>", "only this stream", ["stdout", "stderr"]))
    .action(logs);
}

async function logs(id: string, flags: Flags): Promise<void> {
  const heddle = connect();
  const { follow = false, stream, ask, index } = flags;
  const app = isContainerId(id) ? undefined : await heddle.getApp(await findApp(heddle, id));
  const named = app ? [] : [await heddle.getContainer(tidy(id))];
  const isOver = (app ?? named[0])?.finishedAt !== undefined;
  exitOnClosedOutput({ isWaiting: follow && !isOver });
  const mode = outputMode(flags, index !== undefined && app?.asks.length === 1 && app.kind === "job" ? undefined : app);
  const output = new OutputCopier(heddle, { mode, stream, follow });
  let isFound = false;
  for await (const container of app ? containersOf(heddle, app, flags) : named) {
    isFound = true;
    output.add(container);
    // What is already written reads best one container after another.
    if (!follow) await output.done();
    if (container.startedAt !== undefined) continue;
    const { outcome } = container;
    note(
      `${nameContainer(container)} ${outcome ? `never started: ${describeOutcome(outcome)}` : "has not started yet"}`,
    );
  }
  await output.done();
  if (!output.isWhole) process.exitCode = 1;
  if (isFound) return;
  note(`${app?.id} has had no such container. See \`heddle status ${app?.id}\`.`);
  // While the application lives, the container may be yet to come.
  if ((isOver || follow) && (ask ?? index) !== undefined) process.exitCode = 1;
}

async function* containersOf(heddle: Heddle, app: App, { follow, ask, index }: Flags): AsyncGenerator<Container> {
  if (!follow) return yield* heddle.containers({ app: app.id, ask, index });
  for await (const event of heddle.events(app.id)) {
    if (event.type !== "container.started" && event.type !== "container.finished") continue;
    const { container } = event;
    if ((ask ?? container.ask) === container.ask && (index ?? container.index) === container.index) yield container;
  }
}
