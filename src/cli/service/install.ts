/** `heddle agent install`. The service runs its own copy of the single-file agent, so the package may be removed. */
import { chmodSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, findCredentials } from "../connect.ts";
import { type Credentials, writePrivately } from "../saved.ts";
import { type Format, note, show } from "../terminal.ts";
import { enrolledIn } from "./enrolled.ts";
import { checkHost, isServiceActive, SEE_LOG, startService, systemdVersion, thisHost } from "./systemd.ts";
import { environmentText, PATHS, SERVICE, unitText } from "./unit.ts";

/** Defined by the build of the single-file agent. */
declare const IS_SINGLE_FILE: true | undefined;

export interface InstallFlags extends Format {
  print?: boolean;
  root?: string;
  systemd?: number;
  tenant?: string[];
}

export interface Service {
  /** The agent's flags, which name `dataDir`. */
  args: string[];
  dataDir: string;
}

const JOIN_MS = 30_000;
/** Long enough for an agent that cannot start to have exited. */
const LOOK_EVERY_MS = 2000;

export async function install(flags: InstallFlags, { args, dataDir }: Service): Promise<void> {
  const { print, root } = flags;
  if (!print && root === undefined) checkHost(thisHost());
  const unit = unitText({ node: process.execPath, args, systemd: flags.systemd ?? systemdVersion() });
  if (print) return show(flags, { unit }, () => unit.trimEnd().split("\n"));

  const credentials = await forJoining(findCredentials(), flags.tenant);
  const under = (path: string): string => join(root ?? "/", path);
  const files = { program: under(PATHS.program), environment: under(PATHS.environment), unit: under(PATHS.unit) };
  writePublicly(files.program, readFileSync(singleFileAgent(), "utf8"));
  mkdirSync(dirname(files.environment), { recursive: true });
  writePrivately(files.environment, environmentText(credentials));
  writePublicly(files.unit, unit);
  if (statSync(process.execPath).uid !== 0)
    note(`The service runs ${process.execPath} as root, and another user owns that file. Prefer a system-wide Node.`);
  if (root !== undefined) {
    const next = `Start it on that machine with \`systemctl enable --now ${SERVICE}\`.`;
    return show(flags, { files }, () => [`Wrote ${Object.values(files).join(", ")}.`, next]);
  }
  const name = await startAndJoin(dataDir);
  show(flags, { files, name }, () => [`${name} has joined ${credentials.url}, as the service ${SERVICE}.`]);
}

/** The token stays on the machine, so it must be able to do no more than enrol. */
async function forJoining(given: Required<Credentials>, tenants = ["*"]): Promise<Required<Credentials>> {
  const heddle = connect(given);
  const { role } = await heddle.whoami();
  if (role === "join") return given;
  if (role !== "admin") throw new Error(`Joining takes a join or admin token, and this one is a ${role} token.`);
  const { id, token } = await heddle.createToken({
    role: "join",
    name: `agent on ${hostname()}`,
    tenants: tenants.includes("*") ? "*" : tenants,
  });
  note(`Made the join token ${id} for this machine, so that the admin's is not kept on it.`);
  return { ...given, token };
}

function singleFileAgent(): string {
  if (typeof IS_SINGLE_FILE !== "undefined") return import.meta.filename;
  return join(import.meta.dirname, "dashboard", "heddle-agent.mjs");
}

function writePublicly(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writePrivately(path, text);
  chmodSync(path, 0o644);
}

/** Gives the node's name. */
export async function startAndJoin(dataDir: string): Promise<string> {
  startService();
  for (const endAt = Date.now() + JOIN_MS; Date.now() < endAt; ) {
    await sleep(LOOK_EVERY_MS);
    if (!isServiceActive()) throw new Error(`The service was installed, but the agent has exited. ${SEE_LOG}`);
    const name = enrolledIn(dataDir)?.name;
    if (name !== undefined) return name;
  }
  throw new Error(`The service is running, but the agent has not joined in ${JOIN_MS / 1000} s. ${SEE_LOG}`);
}
