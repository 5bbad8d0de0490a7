/** Which user runs each tenant's work. */
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { codeOf, ifPresent } from "./data-directory.ts";
import type { User } from "./driver.ts";
import type { AgentOptions } from "./options.ts";

export interface Account {
  /** The agent's own, if absent. */
  user?: User;
  name: string;
  /** The container's directory, if absent. */
  home?: string;
}

/** Shared by the machine's agents: a link for each uid that was handed out, naming its tenant. */
export const CLAIMS_DIR = "/var/run/heddle-users";

/** Ranges that systemd, Debian and container runtimes leave alone. The second fits a user namespace of 65,536 ids. */
const WIDE_RANGE = { first: 0x7000_0000, count: 0x0ffe_0000 };
const NARROW_RANGE = { first: 60_706, count: 478 };
const MOST_TRIES = NARROW_RANGE.count;

/** Only root can become other users. Any other agent cannot keep tenants apart. */
export function servesOneTenant({ personal }: AgentOptions): boolean {
  return !personal && process.getuid?.() !== 0;
}

/** Checks the options, and gives each tenant's account. */
export function accountsFor(options: AgentOptions): (tenant: string) => Account {
  const { personal, cluster, tenants = [], runAs = {} } = options;
  if (servesOneTenant(options) && tenants.length > 1) {
    throw new Error("An agent that is not root cannot keep tenants apart. Give one --tenant, or run it as root.");
  }
  if (personal || servesOneTenant(options)) {
    if (Object.keys(runAs).length > 0) throw new Error("--run-as needs an agent that runs as root.");
    const own = { name: askId("-un") ?? String(process.getuid?.()), home: personal ? homedir() : undefined };
    return () => own;
  }
  mkdirSync(CLAIMS_DIR, { recursive: true, mode: 0o700 });
  const accounts = new Map(Object.entries(runAs).map(([tenant, name]) => [tenant, lookUp(name)]));
  return (tenant) => {
    const account = accounts.get(tenant) ?? invent(cluster, tenant);
    accounts.set(tenant, account);
    return account;
  };
}

function askId(...args: string[]): string | undefined {
  const { status, stdout } = spawnSync("id", args, { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

function lookUp(name: string): Account {
  const [uid, gid, groups] = ["-u", "-g", "-G"].map((flag) => askId(flag, "--", name));
  if (groups === undefined) throw new Error(`--run-as names the account "${name}", which this machine does not have.`);
  const user = {
    uid: Number(uid),
    gid: Number(gid),
    groups: groups
      .split(" ")
      .filter((id) => id !== gid)
      .map(Number),
  };
  if (user.uid === 0) throw new Error(`--run-as names "${name}", which is root. Work never runs as root.`);
  return { user, name };
}

function invent(cluster: string, tenant: string): Account {
  const uid = claimUid(`${cluster}/${tenant}`, CLAIMS_DIR, usableRange());
  return { user: { uid, gid: uid, groups: [] }, name: `heddle-${tenant}` };
}

/** The uid follows from the name, so it is the same on every machine, unless an account or another tenant has it. */
export function claimUid(owner: string, claimsDir: string, { first, count }: typeof WIDE_RANGE): number {
  const hash = createHash("sha256").update(owner).digest().readUInt32BE();
  for (let step = 0; step < Math.min(count, MOST_TRIES); step++) {
    const uid = first + ((hash + step) % count);
    if (askId("-u", String(uid)) !== undefined) continue;
    const claim = join(claimsDir, String(uid));
    try {
      symlinkSync(owner, claim);
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    if (readlinkSync(claim) === owner) return uid;
  }
  throw new Error("the machine has no user id left for this tenant");
}

function usableRange(): typeof WIDE_RANGE {
  const mappings = ifPresent(() => readFileSync("/proc/self/uid_map", "utf8"))
    ?.trim()
    .split("\n");
  const coversWide = (line: string): boolean => {
    const [first = 0, , count = 0] = line.trim().split(/ +/).map(Number);
    return first <= WIDE_RANGE.first && first + count >= WIDE_RANGE.first + WIDE_RANGE.count;
  };
  return mappings === undefined || mappings.some(coversWide) ? WIDE_RANGE : NARROW_RANGE;
}
