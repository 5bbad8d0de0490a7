/** A fresh `heddle dev` for each measurement: the Worker as shipped, with authentication and storage on disk. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { Heddle, nodeTransport } from "../../src/client/index.ts";

export const COMMAND = fileURLToPath(new URL("../../dist/heddle.js", import.meta.url));

export interface Rig {
  readonly url: string;
  readonly heddle: Heddle;
  /** What a `heddle` command needs to reach this cluster. */
  readonly env: NodeJS.ProcessEnv;
  /** Joins this machine with a real agent. */
  addAgent(flags: string[]): Promise<void>;
}

export async function withRig<T>(measure: (rig: Rig) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "heddle-bench-"));
  const env: NodeJS.ProcessEnv = { ...process.env, XDG_CONFIG_HOME: dir, HEDDLE_CLUSTER: "default" };
  const daemons: ChildProcess[] = [];
  const start = async (args: string[]): Promise<string> => {
    const data = join(dir, String(daemons.length));
    const child = spawn(process.execPath, [COMMAND, ...args, "--json", "--data", data], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    daemons.unshift(child);
    for await (const line of createInterface(child.stdout)) return line;
    throw new Error(`heddle ${args[0]} did not start`);
  };
  try {
    const { url, token } = JSON.parse(await start(["dev", "--no-agent", "--port", "0"]));
    Object.assign(env, { HEDDLE_URL: url, HEDDLE_TOKEN: token });
    const addAgent = async (flags: string[]): Promise<void> =>
      void (await start(["agent", "--address", "127.0.0.1", ...flags]));
    return await measure({ url, env, addAgent, heddle: new Heddle({ url, token, transport: nodeTransport }) });
  } finally {
    for (const child of daemons) if (child.kill()) await once(child, "exit");
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
