import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

/** A command that is linked to a clone may be older than the clone's sources. A package has none, and no launcher. */
export function refreshBuild(built: string): void {
  const launch = join(built, "..", "scripts", "launch");
  if (!existsSync(launch)) return;
  const env = { ...process.env, PATH: [dirname(process.execPath), process.env.PATH].join(delimiter) };
  const { status, error } = spawnSync(launch, ["true"], { env, stdio: ["ignore", 2, 2] });
  if (status !== 0) throw error ?? new Error("The clone does not build, as it says above. Nothing was deployed.");
}
