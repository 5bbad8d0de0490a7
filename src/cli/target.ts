/** What a command acts on: an application's id, a container's, or `last`. */
import type { Heddle } from "../client/index.ts";
import { appSerial, containerSerial } from "../protocol/ids.ts";
import { findCredentials } from "./connect.ts";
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
