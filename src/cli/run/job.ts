/** The flags of `run` and `submit`, and the job that they describe. */
import { readFileSync, statSync } from "node:fs";
import { basename, isAbsolute, normalize, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { AskRequest, Launch, Submission } from "../../client/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { parseDuration } from "../../protocol/units.ts";
import { amount, choice, integer, names, pairs, paths, somePath, trimmed, wholeNumber } from "../flags.ts";
import { addLeaseFlags, type LeaseFlags, leaseOf } from "../lease-flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { addPlacementFlags, type PlacementFlags, placementOf } from "./placement-flags.ts";

export interface JobFlags
  extends ResourceFlags,
    PlacementFlags,
    LeaseFlags,
    Pick<AskRequest, "count" | "gang" | "maxRunning" | "retries" | "restart" | "execution" | "promote" | "onPreempt"> {
  name?: string;
  tenant?: string;
  queue?: string;
  priority?: number;
  onFailure?: Submission["onFailure"];
  stopGrace?: number;
  waitAtMost?: number;
  port?: string[];
  env?: Record<string, string>;
  file?: string[];
  cwd?: string;
}

export function addJobFlags(command: Command): Command {
  const upToAsk = wholeNumber(1, LIMITS.containersPerAsk);
  addResourceFlags(command.optionsGroup("Size of each copy:"), { cpu: "1", memory: "1Gi", gpus: "0" })
    .optionsGroup("Copies and failures:")
    .option("--count <n>", "run this many copies, each with its own HEDDLE_INDEX", upToAsk)
    .option("--gang", "start all the copies together or none, and retry them as one")
    .option("--max-running <n>", "at most this many copies at once", upToAsk)
    .option("--retries <n>", "run a copy that fails again, up to this often", wholeNumber())
    .addOption(choice("--on-failure <action>", "what one failed copy does to the rest", ["continue", "stop"]))
    .addOption(choice("--restart <when>", "`always` keeps a service up", ["never", "always"]))
    .optionsGroup("Borrowing and making way:")
    .addOption(
      choice("--execution <type>", "`any` borrows room if it must (default: guaranteed)", [
        "guaranteed",
        "opportunistic",
        "any",
      ]),
    )
    .addOption(choice("--promote <how>", "when borrowed room can be guaranteed", ["in-place", "relocate", "never"]))
    .addOption(choice("--on-preempt <action>", "how it makes way (default: stop)", ["stop", "pause", "demote"]))
    .optionsGroup("The program:")
    .option("--stop-grace <duration>", "time between SIGTERM and SIGKILL (default: 10s)", amount(parseDuration))
    .option("--port <name>", "a free port, passed as HEDDLE_PORT_<NAME>; repeatable", names)
    .option("--env <name[=value]>", "set a variable, or pass on yours; repeatable", variables)
    .option("--file <path>", "send a file along, into the container's directory; repeatable", paths)
    .option("--cwd <dir>", "where the program starts", somePath)
    .optionsGroup("Whose it is:")
    .option("--name <name>", "the application's name (default: the command)")
    .option("--tenant <name>", "whose work it is (default: the token's tenant)", trimmed)
    .option("--queue <path>", "a queue of the tenant, such as etl/daily (default: default)", trimmed)
    .option("--priority <n>", "within its queue, higher first (default: 0)", integer);
  addLeaseFlags(command.optionsGroup("Time:"), "how long each copy is needed").option(
    "--wait-at-most <duration>",
    "give up after this long without a grant",
    amount(parseDuration),
  );
  return addPlacementFlags(command.optionsGroup("Where:")).optionsGroup("Options:");
}

function variables(text: string, earlier?: Record<string, string>): Record<string, string> {
  if (text.includes("=")) return pairs(text, earlier);
  if (!Object.hasOwn(process.env, text))
    throw new InvalidArgumentError(`${text} is not set here. Write ${text}=VALUE.`);
  return { ...earlier, [text]: process.env[text] ?? "" };
}

export function jobOf(command: string[], flags: JobFlags): Submission {
  const { count, gang, maxRunning, retries, restart, execution, promote, onPreempt } = flags;
  const terms = { count, gang, maxRunning, retries, restart, execution, promote, onPreempt };
  const times = { lease: leaseOf(flags), timeoutMs: flags.waitAtMost };
  const { tenant, queue, priority, onFailure, env, cwd } = flags;
  const launch = { command, env, cwd, files: flags.file && readFiles(flags.file), stopGraceMs: flags.stopGrace };
  const resources = resourcesOf(flags);
  const placement = placementOf(flags);
  return {
    name: flags.name ?? nameAfter(command),
    tenant,
    queue,
    priority,
    onFailure,
    asks: [{ name: "main", ...terms, ...times, resources, placement, ports: flags.port, launch }],
  };
}

function nameAfter([program = "", ...args]: string[]): string {
  const characters = [...[basename(program), ...args].join(" ").replace(/\s+/g, " ")];
  return (characters.length > 60 ? `${characters.slice(0, 59).join("")}…` : characters.join("")) || "job";
}

/** A file below the caller's directory keeps its path, so the command can name it as it does here. */
function readFiles(paths: string[]): Launch["files"] {
  const sources = new Map<string, string>();
  for (const path of paths.map(normalize)) {
    const name = isAbsolute(path) || path.startsWith("../") ? basename(path) : path;
    const other = sources.get(name) ?? path;
    if (resolve(other) !== resolve(path)) throw new Error(`--file ${other} and ${path} would both arrive as ${name}`);
    sources.set(name, path);
  }
  return Object.fromEntries([...sources].map(([name, path]) => [name, readFile(path)]));
}

function readFile(path: string): { base64: string; executable: boolean } {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats === undefined) throw new Error(`--file ${path}: there is no such file`);
  if (stats.isDirectory()) throw new Error(`--file ${path}: this is a folder; name each of its files`);
  const mostBytes = (LIMITS.launchBytes * 3) / 4;
  if (stats.size > mostBytes) {
    throw new Error(`--file ${path}: files may total ${mostBytes / 1024} KiB; let the program fetch larger ones`);
  }
  return { base64: readFileSync(path).toString("base64"), executable: (stats.mode & 0o100) !== 0 };
}

/** Under `heddle dev` the work runs on this machine, so it gets the caller's directory and PATH. */
export function makeLocal({ asks = [], master }: Submission): void {
  for (const { launch } of master === undefined ? asks : [...asks, master]) {
    if (launch === undefined) continue;
    if (process.env.PATH !== undefined) launch.env = { PATH: process.env.PATH, ...launch.env };
    if (launch.cwd !== undefined) launch.cwd = resolve(launch.cwd);
    // Only preferred, since another machine may have joined that lacks the folder. Work that brings files starts beside
    // them, as it would on any other cluster.
    else if (launch.preferCwd !== undefined || launch.files === undefined)
      launch.preferCwd = resolve(launch.preferCwd ?? ".");
  }
}
