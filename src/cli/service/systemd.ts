/** This machine's service manager. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { SERVICE } from "./unit.ts";

export interface Host {
  platform: NodeJS.Platform;
  isRoot: boolean;
  runsSystemd: boolean;
}

export const SEE_LOG = `See \`journalctl --identifier ${SERVICE}\`.`;

export function thisHost(): Host {
  // The directory is systemd's documented sign that it started the machine.
  return {
    platform: process.platform,
    isRoot: process.getuid?.() === 0,
    runsSystemd: existsSync("/run/systemd/system"),
  };
}

export function checkHost({ platform, isRoot, runsSystemd }: Host): void {
  const instead = "Run the agent without `install`";
  if (platform !== "linux")
    throw new Error(`\`install\` needs Linux with systemd. ${instead}; on macOS, from a launchd job if it is to stay.`);
  if (!runsSystemd)
    throw new Error(`systemd is not running here. ${instead}, or write the unit for another machine with --root DIR.`);
  if (!isRoot)
    throw new Error("Installing a service needs root. Run it with `sudo -E`, or only see the unit with --print.");
}

export function systemdVersion(): number {
  const version = /^systemd (\d+)/.exec(spawnSync("systemctl", ["--version"], { encoding: "utf8" }).stdout ?? "")?.[1];
  if (version === undefined) throw new Error("There is no systemd here. Give the unit's version, as in --systemd 255.");
  return Number(version);
}

/** Now and at every boot. An agent that is running is replaced. */
export function startService(): void {
  for (const args of [["daemon-reload"], ["enable", SERVICE], ["restart", SERVICE]]) {
    const { status, stderr, error } = spawnSync("systemctl", args, { encoding: "utf8" });
    if (status !== 0) throw new Error(`\`systemctl ${args.join(" ")}\` failed: ${error?.message ?? stderr.trim()}`);
  }
}

export function isServiceActive(): boolean {
  return spawnSync("systemctl", ["is-active", "--quiet", SERVICE]).status === 0;
}
