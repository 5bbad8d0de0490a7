/** Someone with a clone of the working tree and an empty folder. */
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect } from "vitest";
import { Command, type CommandOptions, ROOT } from "../support/command.ts";
import { scratchFolder } from "../support/scratch.ts";

export class User {
  readonly dir = scratchFolder();
  /** A git repository, with nothing installed or built. */
  readonly clone = join(this.dir, "a clone");
  readonly project = join(this.dir, "project");
  /** Where `npm install --global` puts things. */
  readonly prefix = join(this.dir, "global");
  readonly env = {
    // What the npm that runs these tests tells its scripts, but for the settings, would mislead another npm.
    ...Object.fromEntries(
      Object.entries(process.env).filter(
        ([name]) => !/^(HEDDLE_|INIT_CWD|npm_(?!config_)|npm_config_.*prefix)/.test(name),
      ),
    ),
    PATH: [join(this.prefix, "bin"), dirname(process.execPath), ...(process.env.PATH ?? "").split(delimiter)]
      .filter((dir) => !dir.endsWith("node_modules/.bin"))
      .join(delimiter),
    XDG_CONFIG_HOME: join(this.dir, "config"),
    npm_config_prefix: this.prefix,
    npm_config_prefer_offline: "true",
  };

  constructor() {
    const git = (cwd: string, ...args: string[]) => execFileSync("git", args, { cwd, encoding: "utf8" });
    const paths = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
    for (const path of paths) if (path !== "" && existsSync(ROOT + path)) cpSync(ROOT + path, join(this.clone, path));
    git(this.clone, "init", "--quiet");
    git(this.clone, "add", ".");
    git(
      this.clone,
      "-c",
      "user.name=test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--no-gpg-sign",
      "-m",
      "All",
    );
    mkdirSync(this.project);
    writeFileSync(join(this.project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  }

  start([program = "", ...args]: string[], { cwd = this.project, env }: CommandOptions = {}): Command {
    return new Command(args, { program: [program], cwd, env: { ...this.env, ...env } });
  }

  /** Gives its standard output, and fails unless it succeeds. */
  async run(words: string[], options?: CommandOptions): Promise<string> {
    const { code, stdout, stderr } = await this.start(words, options).result;
    expect(code, `${words.join(" ")}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }
}
