import { mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ifPresent, replaceFile } from "../agent/data-directory.ts";

/** No lock keeps two commands from writing one file, so each has a draft of its own. */
export function writePrivately(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  replaceFile(path, text, `${path}.${process.pid}`);
}

/** Nothing if the file is missing or blank. */
export function readTrimmed(path: string): string | undefined {
  return ifPresent(() => readFileSync(path, "utf8").trim()) || undefined;
}
