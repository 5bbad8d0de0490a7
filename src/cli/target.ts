/** What a command acts on: an application's id, a container's, or `last`. */
import { type Container, type Heddle, MASTER_ASK } from "../client/index.ts";
import { appSerial, containerSerial } from "../protocol/ids.ts";
import { findCredentials } from "./connect.ts";
import { describeOutcome, nameContainer } from "./describe.ts";
import { load, save } from "./saved.ts";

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
  throw new Error(
    `${JSON.stringify(typed)} is not an id. Give one such as app-1, or "last"; \`heddle ls\` lists them.`,
  );
}

/** Picks among an application's containers. */
export interface ContainerChoice {
  ask?: string;
  index?: number;
}

/** One live container that an application asked for. Where several would do, it does not guess. */
export async function findContainer(
  heddle: Heddle,
  typed: string,
  { ask, index }: ContainerChoice,
): Promise<Container> {
  if (isContainerId(typed)) {
    if ((ask ?? index) !== undefined) throw new Error("--index and --ask go with an application, not a container.");
    const container = await heddle.getContainer(tidy(typed));
    const { id, outcome } = container;
    if (outcome !== undefined) throw new Error(`${id} has already finished: ${describeOutcome(outcome)}`);
    if (container.ask === MASTER_ASK) throw new Error(`${id} runs a managed master, which cannot be changed.`);
    return container;
  }
  const app = await findApp(heddle, typed);
  const found: Container[] = [];
  for await (const container of heddle.containers({ app, ask, index, state: "live", limit: 10 })) {
    if (container.ask === MASTER_ASK || container.state === "stopping") continue;
    if (found.push(container) === 1) continue;
    const examples = found.map(nameContainer).join(" and ");
    throw new Error(`${app} has several live containers, such as ${examples}. Give an id, --index or --ask.`);
  }
  if (found[0] !== undefined) return found[0];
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
