/** What the command remembers between runs, in files that only their owner can read. */
import { rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { readTrimmed, writePrivately } from "./private-file.ts";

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
  /** For each cluster, the admin token that stands in for the root token in links. */
  links: Record<string, string>;
}

export function savedPath(name: keyof Saved): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "heddle", `${name}.json`);
}

export function load<Name extends keyof Saved>(name: Name): Saved[Name] | undefined {
  try {
    const text = readTrimmed(savedPath(name));
    return text && JSON.parse(text);
  } catch (cause) {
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
