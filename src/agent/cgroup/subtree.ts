/** Finds out whether the agent has a cgroup to itself, and makes it ready to hold containers' groups. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../data-directory.ts";
import { canHold } from "../keeper/held-start.ts";
import type { Limits } from "../machine.ts";
import type { AgentOptions } from "../options.ts";
import { move, read, readProcesses, write } from "./files.ts";
import { limitBytes } from "./memory.ts";

const MOUNT = "/sys/fs/cgroup";
const CONTROLLERS = ["cpu", "memory", "pids"];
/** A group that limits its children can have no process itself, so the agent and its keeper live in this child. */
const AGENT_GROUP = "heddle-agent";
/** The containers share this one, so that they can be held back together while the keeper runs freely. */
const CONTAINERS_GROUP = "containers";
const ADVICE = "Run the agent in a systemd unit with Delegate=yes, or give --driver process.";

/** The directory beneath which containers get their groups, or nothing for the `process` driver. */
export function chooseSubtree({
  driver,
  personal,
  onLog,
}: Pick<AgentOptions, "driver" | "personal" | "onLog">): string | undefined {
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
    onLog?.({ event: "driver.unusable", message: `${fault} Using the process driver.` });
    return undefined;
  }
}

/** What the agent and its containers may use together. Node sees only the limits of the agent's own group. */
export function limitsOf(subtree: string): Limits {
  const outer = dirname(subtree);
  const [quota, period] = read(outer, "cpu.max").split(" ");
  return {
    cpuMillis: quota === "max" ? Number.POSITIVE_INFINITY : Math.floor((1000 * Number(quota)) / Number(period)),
    memoryBytes: limitBytes(outer),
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

function claim(outer: string, mayMoveOthers: boolean): string {
  checkKernel(outer);
  const processes = readProcesses(outer);
  if (!mayMoveOthers && processes.some((pid) => pid !== process.pid))
    throw new Error(`other processes share ${outer}, and only --driver cgroup may move them`);
  const own = join(outer, AGENT_GROUP);
  const subtree = join(outer, CONTAINERS_GROUP);
  try {
    for (const group of [own, subtree]) mkdirSync(group, { recursive: true });
    for (const pid of processes) move(pid, own);
    for (const group of [outer, subtree])
      write(group, "cgroup.subtree_control", CONTROLLERS.map((name) => `+${name}`).join(" "));
    // The most there is: the agent needs little, but must keep deadlines on a machine that is busy.
    write(own, "cpu.weight", 10_000);
  } catch (error) {
    throw new Error(`the agent cannot make groups in ${outer} (${codeOf(error)})`);
  }
  return subtree;
}

function checkKernel(outer: string): void {
  if (!existsSync(join(outer, "cgroup.type")))
    throw new Error("the agent is in the machine's root cgroup, which is nobody's to take");
  const available = read(outer, "cgroup.controllers").split(" ");
  const missing = CONTROLLERS.filter((name) => !available.includes(name));
  if (missing.length > 0) throw new Error(`${outer} lacks these controllers: ${missing.join(", ")}`);
  const absent = ["cgroup.kill", "cpu.idle", "cpu.max"].find((file) => !existsSync(join(outer, file)));
  if (absent !== undefined) throw new Error(`the kernel has no ${absent}; it takes Linux 5.15 or later`);
  if (!canHold()) throw new Error("/usr/bin/env has no -S option; it takes GNU coreutils 8.30 or later");
}
