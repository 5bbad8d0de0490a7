/** Finds out whether the agent has a cgroup to itself, and makes it ready to hold containers' groups. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../data-directory.ts";
import { canHold } from "../keeper/held-start.ts";
import type { Limits } from "../machine.ts";
import type { AgentOptions } from "../options.ts";
import { move, read, readProcesses, write } from "./files.ts";

const MOUNT = "/sys/fs/cgroup";
const CONTROLLERS = ["cpu", "memory", "pids"];
/** A group that limits its children can have no process itself, so the agent and its keeper live in this child. */
const AGENT_GROUP = "heddle-agent";
const ADVICE = "Run the agent in a systemd unit with Delegate=yes, or give --driver process.";

/** The directory beneath which containers get their groups, or nothing for the `process` driver. */
export function chooseSubtree({
  driver,
  personal,
  log,
}: Pick<AgentOptions, "driver" | "personal" | "log">): string | undefined {
  if (personal && driver === "cgroup") throw new Error("A personal cluster does not use the cgroup driver.");
  if (personal || driver === "process") return undefined;
  const path = ownPath();
  if (driver === undefined && (path === undefined || !isDelegated(path))) return undefined;
  try {
    if (path === undefined) throw new Error(`this machine has no cgroup v2 tree at ${MOUNT}`);
    return claim(join(MOUNT, path), driver === "cgroup");
  } catch (error) {
    const fault = `The cgroup driver cannot work here: ${(error as Error).message}.`;
    if (driver === "cgroup") throw new Error(`${fault} ${ADVICE}`);
    log?.(`${fault} Using the process driver.`);
    return undefined;
  }
}

/** What the subtree as a whole may use. Node sees only the limits of the agent's own group within it. */
export function limitsOf(subtree: string): Limits {
  const [quota, period] = read(subtree, "cpu.max").split(" ");
  const amount = (text = "max"): number => (text === "max" ? Number.POSITIVE_INFINITY : Number(text));
  return {
    cpuMillis: Math.floor((1000 * amount(quota)) / Number(period)),
    memoryBytes: amount(read(subtree, "memory.max")),
  };
}

function ownPath(): string | undefined {
  if (!existsSync(join(MOUNT, "cgroup.controllers"))) return undefined;
  const path = /^0::(.*)$/m.exec(read("/proc/self", "cgroup"))?.[1];
  return path !== undefined && basename(path) === AGENT_GROUP ? dirname(path) : path;
}

/** Being allowed to write proves nothing, as root always is. It takes the word of the systemd that made the group. */
function isDelegated(path: string): boolean {
  const unit = basename(path);
  if (!/\.(service|scope)$/.test(unit)) return false;
  const whose = /\/user@\d+\.service\//.test(path) ? "--user" : "--system";
  const question = [whose, "show", "--property=Delegate,ControlGroup", "--", unit];
  const { status, stdout } = spawnSync("systemctl", question, { encoding: "utf8", timeout: 10_000 });
  return status === 0 && ["Delegate=yes", `ControlGroup=${path}`].every((line) => stdout.split("\n").includes(line));
}

function claim(subtree: string, mayMoveOthers: boolean): string {
  checkKernel(subtree);
  const processes = readProcesses(subtree);
  if (!mayMoveOthers && processes.some((pid) => pid !== process.pid))
    throw new Error(`other processes share ${subtree}, and only --driver cgroup may move them`);
  const own = join(subtree, AGENT_GROUP);
  try {
    mkdirSync(own, { recursive: true });
    for (const pid of processes) move(pid, own);
    write(subtree, "cgroup.subtree_control", CONTROLLERS.map((name) => `+${name}`).join(" "));
    // The most there is: the agent needs little, but must keep deadlines on a machine that is busy.
    write(own, "cpu.weight", 10_000);
  } catch (error) {
    throw new Error(`the agent cannot make groups in ${subtree} (${codeOf(error)})`);
  }
  return subtree;
}

function checkKernel(subtree: string): void {
  if (!existsSync(join(subtree, "cgroup.type")))
    throw new Error("the agent is in the machine's root cgroup, which is nobody's to take");
  const available = read(subtree, "cgroup.controllers").split(" ");
  const missing = CONTROLLERS.filter((name) => !available.includes(name));
  if (missing.length > 0) throw new Error(`${subtree} lacks these controllers: ${missing.join(", ")}`);
  const absent = ["cgroup.kill", "cpu.idle", "cpu.max"].find((file) => !existsSync(join(subtree, file)));
  if (absent !== undefined) throw new Error(`the kernel has no ${absent}; it takes Linux 5.15 or later`);
  if (!canHold()) throw new Error("/usr/bin/env has no -S option; it takes GNU coreutils 8.30 or later");
}
