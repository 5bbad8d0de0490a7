/** Where things are in an agent's data directory, and how they are written. */
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Of the files in the directory and of the messages between agent and keeper. */
export const FORMAT = 1;

export interface Layout {
  root: string;
  enrolment: string;
  keeper: string;
  journal: string;
  logs: string;
  work: string;
}

export function layoutOf(root: string): Layout {
  return {
    root,
    enrolment: join(root, "enrolment.json"),
    keeper: join(root, "keeper"),
    journal: join(root, "keeper", "journal"),
    logs: join(root, "logs"),
    work: join(root, "work"),
  };
}

export function checkFormat(format: unknown, source: string): void {
  if (format === FORMAT) return;
  throw new Error(`${source} has format ${format}, and this version of Heddle reads format ${FORMAT}. Upgrade Heddle.`);
}

/** Container ids come from the network. This gives each a name of its own, with no dot or slash in it. */
export function fileNameOf(id: string): string {
  return id.replace(/[^a-z0-9-]/g, (character) => `_${character.charCodeAt(0).toString(16)}_`);
}

/** A crash at any moment leaves the old text or the new, and only this user can read either. */
export function replaceFile(path: string, text: string, draft = `${path}.new`): void {
  writeFileSync(draft, text, { mode: 0o600, flush: true });
  renameSync(draft, path);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

/** The result of a file operation, or nothing if the file does not exist. */
export function ifPresent<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
