/** What the command remembers between runs, in files that only their owner can read. */
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

export interface Credentials {
  url: string;
  token: string;
  cluster?: string;
}

/** A file each, so that no command can overwrite what another saved. */
interface Saved {
  login: Credentials;
  dev: Credentials;
  /** The latest submission to each cluster. */
  last: Record<string, string>;
}

export function savedPath(name: keyof Saved): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "heddle", `${name}.json`);
}

export function load<Name extends keyof Saved>(name: Name): Saved[Name] | undefined {
  try {
    return JSON.parse(readFileSync(savedPath(name), "utf8"));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    // A parser's message quotes the text, which may hold a token.
    const reason = cause instanceof SyntaxError ? "it is not JSON" : (cause as Error).message;
    throw new Error(`Cannot read ${savedPath(name)}: ${reason}. Remove the file and try again.`);
  }
}

export function save<Name extends keyof Saved>(name: Name, value: Saved[Name]): void {
  writePrivately(savedPath(name), `${JSON.stringify(value)}\n`);
}

export function forget(name: keyof Saved): void {
  rmSync(savedPath(name), { force: true });
}

/** Renaming into place means that no reader sees half a file, and that an older file's mode is not inherited. */
export function writePrivately(path: string, text: string): void {
  const draft = `${path}.${process.pid}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(draft, text, { mode: 0o600, flush: true });
  renameSync(draft, path);
}
