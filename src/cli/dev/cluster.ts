/** `heddle dev`: the control plane and an agent, in one process and one folder. */
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { type Agent, startAgent } from "../../agent/index.ts";
import { lockDirectory } from "../../agent/lock.ts";
import { Heddle, nodeTransport } from "../../client/index.ts";
import { dashboardLink, environment } from "../connect.ts";
import { writePrivately } from "../private-file.ts";
import { type Credentials, load, save } from "../saved.ts";
import { serveUntilStopped } from "../serve.ts";
import { type Format, note, show } from "../terminal.ts";
import { startServer } from "./server.ts";
import { guardRuntimes } from "./watchdog.ts";

export interface DevFlags extends Format {
  port: number;
  data: string;
  agent: boolean;
}

const LOOPBACK = "127.0.0.1";
const RUNTIME_RESTART_MS = 15_000;

export async function runDevCluster(flags: DevFlags): Promise<void> {
  const dataDir = resolve(flags.data);
  // The folder holds the root token, and usually lies in a checkout.
  if (mkdirSync(dataDir, { recursive: true, mode: 0o700 }) !== undefined)
    writeFileSync(join(dataDir, ".gitignore"), "*\n");
  const unlock = await lockDirectory(dataDir);
  try {
    await checkPort(flags.port);
    await serve(dataDir, flags);
  } finally {
    unlock();
  }
}

async function serve(dataDir: string, flags: DevFlags): Promise<void> {
  const token = keepSecret(join(dataDir, "secret"));
  let checkRuntime = (): void => undefined;
  guardRuntimes(() => checkRuntime());
  const built = { script: join(import.meta.dirname, "worker.js"), assetsDir: join(import.meta.dirname, "dashboard") };
  const server = await startServer({ ...built, port: flags.port, dataDir: join(dataDir, "server"), secret: token });
  try {
    const credentials = { url: server.url, token };
    const agent = flags.agent ? await startOwnAgent(credentials, join(dataDir, "agent")) : undefined;
    // Miniflare starts a runtime that has died again, but tells nobody if that fails.
    const failure = new Promise<never>((_, reject) => {
      checkRuntime = () => void awaitRuntime(credentials).catch(reject);
    });
    await serveUntilStopped({ agent, failure, onReady: () => announce(credentials, dataDir, flags) });
  } finally {
    checkRuntime = () => undefined;
    await server.stop();
  }
}

function startOwnAgent(credentials: Credentials, dataDir: string): Promise<Agent> {
  // A laptop's host name changes with its network, and this node must stay the same one.
  const identity = { name: "local", address: LOOPBACK, personal: true };
  return startAgent({
    ...credentials,
    ...identity,
    cluster: "default",
    dataDir,
    onLog: ({ message }) => note(message),
  });
}

async function awaitRuntime(credentials: Credentials): Promise<void> {
  note("The server's runtime has stopped, and is being started again.");
  await new Heddle({ ...credentials, transport: nodeTransport, firstRetryMs: RUNTIME_RESTART_MS })
    .whoami()
    .catch(() => {
      throw new Error("The server's runtime did not come back. Run `heddle dev` again; its state is on disk.");
    });
}

function keepSecret(path: string): string {
  if (!existsSync(path)) writePrivately(path, `${randomBytes(32).toString("hex")}\n`);
  return readFileSync(path, "utf8").trim();
}

function checkPort(port: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const probe = createServer().listen(port, LOOPBACK, () => probe.close(() => resolve()));
    probe.on("error", ({ code, message }: NodeJS.ErrnoException) => {
      const cause = code === "EADDRINUSE" ? `Port ${port} is in use` : `Cannot listen on port ${port} (${message})`;
      reject(new Error(`${cause}. Choose another with --port N, or any free one with --port 0.`));
    });
  });
}

function announce(credentials: Credentials, dataDir: string, flags: DevFlags): void {
  save("dev", credentials);
  const heddle = process.env.npm_package_name === "heddle" ? "npm run -s heddle --" : "heddle";
  show(flags, credentials, () => [
    `Heddle is running at ${credentials.url}, with its state in ${dataDir}. Ctrl-C stops it.`,
    `Dashboard: ${dashboardLink(credentials)}`,
    "In another terminal, try:",
    ...(flags.agent ? [] : [`  ${heddle} agent`]),
    `  ${heddle} run -- echo hello`,
    `  ${heddle} run --count 4 -- printenv HEDDLE_INDEX`,
    `  ${heddle} ls`,
  ]);
  const elsewhere = environment("HEDDLE_URL") ?? load("login")?.url;
  if (elsewhere === undefined || elsewhere === credentials.url) return;
  const source = environment("HEDDLE_URL") ? "HEDDLE_URL" : "your login";
  note(`Commands go to ${elsewhere}, as ${source} wins. For this cluster, set HEDDLE_URL=${credentials.url}`);
}
