/** The built `heddle` command as a child process. */
import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const HEDDLE = [process.execPath, `${ROOT}dist/heddle.js`];

export interface CommandOptions {
  /** What to run in its place, with any first arguments. */
  program?: string[];
  cwd?: string;
  /** Laid over the rest; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  stdin?: string;
}

export interface Result {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export class Command {
  readonly child: ChildProcess;
  readonly result: Promise<Result>;
  stdout = "";
  stderr = "";

  constructor(args: string[], { program = HEDDLE, cwd, env, stdin }: CommandOptions = {}) {
    const [file = "", ...rest] = [...program, ...args];
    this.child = spawn(file, rest, { cwd, env });
    this.child.stdin?.on("error", () => undefined).end(stdin);
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream]?.setEncoding("utf8").on("data", (text) => {
        this[stream] += text;
      });
    }
    this.result = new Promise((resolve, reject) => {
      this.child.on("error", reject).on("close", (code) => resolve({ code, stdout: this.stdout, stderr: this.stderr }));
    });
  }

  /** The first line of its standard output, as JSON. Fails if it exits without one. */
  firstLine<T>(): Promise<T> {
    return new Promise<string>((resolve, reject) => {
      const look = () => this.stdout.includes("\n") && resolve(this.stdout.slice(0, this.stdout.indexOf("\n")));
      look();
      this.child.stdout?.on("data", look);
      this.result.then(({ code, stderr }) => reject(new Error(`heddle exited with ${code}: ${stderr}`)), reject);
    }).then(JSON.parse);
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Result> {
    this.child.kill(signal);
    return this.result;
  }
}
