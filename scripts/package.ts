/** Makes a fresh build ready for npm: without the chunks of older builds, and with the SDK's types. */
import { execFileSync } from "node:child_process";
import { globSync, readFileSync, rmSync } from "node:fs";

const built = new Set(readFileSync("dist/.built", "utf8").split("\n"));
for (const chunk of globSync("dist/*.js")) if (!built.has(chunk)) rmSync(chunk);

rmSync("dist/types", { recursive: true, force: true });
execFileSync("tsc", ["--project", "scripts/tsconfig.types.json"], { stdio: ["ignore", process.stderr, "inherit"] });
