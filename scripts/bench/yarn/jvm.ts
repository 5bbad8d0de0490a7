/** The Java side of the benchmark, `integrations/yarn/peer`: building it, and talking to its processes. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

const MODULE = join(import.meta.dirname, "../../../integrations/yarn/peer");
const CLASSPATH_FILE = join(MODULE, "target/classpath.txt");
const { JAVA_HOME } = process.env;
const JAVA = JAVA_HOME ? join(JAVA_HOME, "bin/java") : "java";

export interface Jvm {
  readonly pid: number;
  /** One at a time. `Commands.java` is the other end. */
  command<Answer>(command: object): Promise<Answer>;
  stop(): Promise<void>;
}

export function buildIfStale(): void {
  const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = readdirSync(join(MODULE, "src"), { recursive: true, encoding: "utf8" }).map((path) => `src/${path}`);
  const inputs = ["../pom.xml", "pom.xml", ...sources];
  if (inputs.every((path) => changedAt(join(MODULE, path)) < changedAt(CLASSPATH_FILE))) return;
  console.error("Building integrations/yarn/peer");
  const output = [`-Dmdep.outputFile=${CLASSPATH_FILE}`, "-Dmdep.regenerateFile"];
  execFileSync("mvn", ["--batch-mode", "--quiet", "compile", "dependency:build-classpath", ...output], {
    cwd: MODULE,
    stdio: ["ignore", process.stderr, process.stderr],
  });
}

export function startJvm(mainClass: string, flags: string[], args: string[] = []): Jvm {
  const classpath = [join(MODULE, "target/classes"), readFileSync(CLASSPATH_FILE, "utf8")].join(delimiter);
  const child = spawn(JAVA, [...flags, "-cp", classpath, `heddle.yarn.peer.${mainClass}`, ...args], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    pid: child.pid ?? NaN,
    async command<Answer>(command: object): Promise<Answer> {
      child.stdin.write(`${JSON.stringify(command)}\n`);
      const { done, value } = await answers.next();
      if (done) throw new Error(`${mainClass} ended at ${JSON.stringify(command)}`);
      return JSON.parse(value);
    },
    async stop(): Promise<void> {
      child.kill();
      await exited;
    },
  };
}
