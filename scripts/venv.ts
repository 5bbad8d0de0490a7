/** Python tools for tests, each in an environment of its own under `.tools/`. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** Installs what `folder`'s `requirements.txt` pins, and gives the folder of the environment's programs. */
export function installVenv(name: string, folder: string): string {
  const venv = join(import.meta.dirname, "../.tools", name);
  execFileSync("python3", ["-m", "venv", venv], { stdio: "inherit" });
  const pip = ["install", "--quiet", "--disable-pip-version-check", "--requirement", join(folder, "requirements.txt")];
  execFileSync(join(venv, "bin/pip"), pip, { stdio: "inherit" });
  return join(venv, "bin");
}
