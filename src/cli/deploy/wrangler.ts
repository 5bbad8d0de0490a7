/** The package's own wrangler, pointed at the built Worker. It does all the talking to Cloudflare. */
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { environment } from "../connect.ts";
import { note } from "../terminal.ts";
import type { WranglerConfig } from "./config.ts";

interface Account {
  id: string;
  name: string;
}

export class Wrangler {
  /** Wrangler writes beside its configuration, and an installed package may be read-only. No secret is put here. */
  readonly #dir = mkdtempSync(join(tmpdir(), "heddle-deploy-"));
  readonly #config: WranglerConfig;
  #account: string | undefined;

  constructor(config: WranglerConfig) {
    this.#config = config;
    this.#account = config.account_id ?? environment("CLOUDFLARE_ACCOUNT_ID");
    writeFileSync(join(this.#dir, "wrangler.json"), JSON.stringify(config));
  }

  /** Signs in to Cloudflare if need be. Every later call goes to the account whose id it gives. */
  chooseAccount(): string {
    // A token for one account may lack the right to list accounts.
    if (this.#account !== undefined && environment("CLOUDFLARE_API_TOKEN") !== undefined) return this.#account;
    const accounts = this.#accounts() ?? this.#signIn();
    this.#account ??= accounts.length === 1 ? accounts[0]?.id : undefined;
    if (this.#account !== undefined) return this.#account;
    const choices = accounts.map(({ id, name }) => `${id} (${name})`).join(", ") || "none that this login can list";
    throw new Error(`Set CLOUDFLARE_ACCOUNT_ID to the account to deploy to. There are: ${choices}.`);
  }

  /** Nothing if there is no such Worker. Any doubt is an error, as a new Worker gets a new secret. */
  secretNames(): string[] | undefined {
    const { status, stdout, stderr } = this.#ask(["secret", "list", "--format", "json"]);
    if (status === 0) return (JSON.parse(stdout) as { name: string }[]).map(({ name }) => name);
    if (stderr.includes(`Worker "${this.#config.name}" not found`)) return undefined;
    throw failure("Cannot tell whether the Worker exists, so nothing was deployed", stderr);
  }

  /** Gives the places where the Worker now answers, as wrangler words them. Without a file, secrets stay as they are. */
  deploy(secretsFile?: string): string[] {
    this.#attend(["deploy", ...(secretsFile === undefined ? [] : ["--secrets-file", secretsFile])]);
    const entries = readFileSync(this.#outputPath, "utf8").trim().split("\n");
    const { targets } = entries.map((line) => JSON.parse(line)).findLast(({ type }) => type === "deploy") ?? {};
    if (targets === undefined) throw new Error("The deployment was called off.");
    return targets;
  }

  rehearse(): void {
    this.#attend(["deploy", "--dry-run"]);
  }

  close(): void {
    rmSync(this.#dir, { recursive: true, force: true });
  }

  get #outputPath(): string {
    return join(this.#dir, "output.ndjson");
  }

  #accounts(): Account[] | undefined {
    const { status, stdout, stderr } = this.#ask(["whoami", "--json"]);
    if (status === 0) return JSON.parse(stdout).accounts;
    if (/"loggedIn":\s*false/.test(stdout + stderr)) return undefined;
    throw failure("Cannot sign in to Cloudflare", stderr);
  }

  #signIn(): Account[] {
    if (process.stdin.isTTY && process.stderr.isTTY) this.#attend(["login"]);
    const accounts = this.#accounts();
    if (accounts !== undefined) return accounts;
    throw new Error("You are not signed in to Cloudflare. Run this in a terminal, or set CLOUDFLARE_API_TOKEN.");
  }

  #ask(args: string[]): Outcome {
    return this.#run(args, ["ignore", "pipe", "pipe"]);
  }

  /** The person sees what it says, on standard error, and can answer its questions. */
  #attend(args: string[]): void {
    if (this.#run(args, [0, 2, 2]).status !== 0) throw new Error(`\`wrangler ${args[0]}\` failed, as it says above.`);
  }

  #run(args: string[], stdio: (number | "ignore" | "pipe")[]): Outcome {
    const home = dirname(createRequire(import.meta.url).resolve("wrangler/package.json"));
    const env = {
      WRANGLER_SEND_METRICS: "false",
      ...process.env,
      CLOUDFLARE_ACCOUNT_ID: this.#account,
      // These two would let `deploy` go to another Worker than the one whose secrets were listed.
      CLOUDFLARE_ENV: undefined,
      WRANGLER_CI_OVERRIDE_NAME: undefined,
      // The banner looks for a newer wrangler, which could not be used.
      WRANGLER_HIDE_BANNER: "true",
      WRANGLER_LOG: "log",
      WRANGLER_LOG_SANITIZE: "true",
      WRANGLER_OUTPUT_FILE_PATH: this.#outputPath,
    };
    const command = [join(home, "bin", "wrangler.js"), ...args];
    const outcome = spawnSync(process.execPath, command, { cwd: this.#dir, env, stdio, encoding: "utf8" });
    if (outcome.error !== undefined) throw outcome.error;
    return outcome;
  }
}

interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

function failure(what: string, stderr: string): Error {
  note(...stripVTControlCharacters(stderr).trim().split("\n"));
  return new Error(`${what}. Wrangler says why above.`);
}
