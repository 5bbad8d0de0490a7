/** What a command acts on: an application's id, a container's, or `last`. */
import type { Command } from "commander";
import { type Container, type Heddle, MASTER_ASK } from "../client/index.ts";
import { describeOutcome, nameContainer } from "../client/wording/index.ts";
import { appSerial, containerSerial } from "../protocol/ids.ts";
import { AdvisedError } from "./advice.ts";
import { findCredentials } from "./connect.ts";
import { trimmed, wholeNumber } from "./flags.ts";
import { load, save } from "./saved.ts";

export const APP_OR_CONTAINER = "an application's or a container's id, or `last`";

export function isContainerId(typed: string): boolean {
  return containerSerial(tidy(typed)) > 0;
}

export function tidy(id: string): string {
  return id.trim().toLowerCase();
}

export async function findApp(heddle: Heddle, typed: string): Promise<string> {
  const id = tidy(typed);
  if (appSerial(id) > 0) return id;
  if (id === "last") return findLast(heddle);
  if (isContainerId(id)) {
    throw new Error(`${id} is a container, and this takes an application: try ${(await heddle.getContainer(id)).app}`);
  }
  const step = (await guessId(heddle, id)) ?? "Give one such as app-1, or `last`; `heddle ls` lists them.";
  throw new AdvisedError(`${JSON.stringify(typed)} is not an id`, step);
}

/** Other schedulers take a bare number or a name. Acting on a guess could cancel the wrong work. */
async function guessId(heddle: Heddle, typed: string): Promise<string | undefined> {
  const [, prefix, serial] = /^(app|c)?[_ ]?([1-9]\d*)$/.exec(typed) ?? [];
  if (serial !== undefined) return `Did you mean ${prefix ?? "app"}-${serial}?`;
  if (typed === "") return undefined;
  const [named] = (await heddle.listApps({ search: typed.slice(0, 200), limit: 1 })).items;
  return named && `Did you mean ${named.id}, which is named ${JSON.stringify(named.name)}?`;
}

/** Picks among an application's containers. */
export interface ContainerChoice {
  ask?: string;
  index?: number;
}

export function addContainerChoice(command: Command): Command {
  return command
    .argument("<id>", "a container's id, or an application's or `last` if that leaves one live container")
    .option("--index <n>", "the application's container with this index", wholeNumber())
    .option("--ask <name>", "the application's container of this ask", trimmed);
}

/** One live container that an application asked for. Where several would do, it does not guess. */
export async function findContainer(heddle: Heddle, typed: string, choice: ContainerChoice): Promise<Container> {
  const [first, second] = await findContainers(heddle, typed, choice, 2);
  if (second === undefined) return first;
  const examples = [first, second].map(nameContainer).join(" and ");
  throw new Error(`${first.app} has several live containers, such as ${examples}. Give an id, --index or --ask.`);
}

export async function findContainers(
  heddle: Heddle,
  typed: string,
  { ask, index }: ContainerChoice,
  most = Infinity,
): Promise<[Container, ...Container[]]> {
  if (isContainerId(typed)) {
    if ((ask ?? index) !== undefined) throw new Error("--index and --ask go with an application, not a container.");
    const container = await heddle.getContainer(tidy(typed));
    const { id, outcome } = container;
    if (outcome !== undefined) throw new Error(`${id} has already finished: ${describeOutcome(outcome)}`);
    return [container];
  }
  const app = await findApp(heddle, typed);
  const found: Container[] = [];
  for await (const container of heddle.containers({
    app,
    ask,
    index,
    state: "live",
    limit: most === Infinity ? undefined : 10,
  })) {
    if (container.ask === MASTER_ASK || container.state === "stopping") continue;
    if (found.push(container) === most) break;
  }
  const [first, ...rest] = found;
  if (first !== undefined) return [first, ...rest];
  const which = `${ask === undefined ? "" : ` of ask ${ask}`}${index === undefined ? "" : ` with index ${index}`}`;
  throw new Error(`${app} has no live container${which}. See \`heddle status ${app}\`.`);
}

/** A shared cluster's newest application may be a colleague's, which `cancel last` must never touch. */
async function findLast(heddle: Heddle): Promise<string> {
  if ((await heddle.getCluster()).local) {
    for await (const { id } of heddle.apps({ limit: 1 })) return id;
    throw new Error("Nothing has been submitted yet. Try `heddle run -- echo hello`.");
  }
  const id = load("last")?.[clusterKey()];
  if (id !== undefined) return id;
  throw new Error("You have submitted nothing to this cluster from here. Give an id; `heddle ls` lists them.");
}

export function rememberLast(id: string): void {
  try {
    save("last", { ...load("last"), [clusterKey()]: id });
  } catch {
    // The work has been submitted, and a home folder that cannot be written must not make that look like a failure.
  }
}

function clusterKey(): string {
  const { url, cluster } = findCredentials();
  return `${url} ${cluster}`;
}
