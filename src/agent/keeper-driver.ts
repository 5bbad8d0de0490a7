/** Both drivers run containers through the keeper. This side only mirrors the keeper's records. */
import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import * as fs from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { changesEviction, changesLease } from "../core/node/reconcile.ts";
import type { Sample } from "../protocol/schemas/agent.ts";
import { checkFormat, type Layout } from "./data-directory.ts";
import type { Changes, ContainerRecord, Driver, DriverEvents, Lending, Progress } from "./driver.ts";
import { EXIT_DUPLICATE, type Greeting, receive, SOCKET_NAME, send, type Update } from "./keeper/messages.ts";
import { SYSTEM_PATH } from "./launches.ts";
import { SINGLE_FILE } from "./single-file.ts";

/** Always a bundle, which starts in a fraction of the time that its sources take. */
const KEEPER =
  SINGLE_FILE === undefined
    ? [fileURLToPath(new URL(import.meta.url.endsWith(".ts") ? "../../dist/keeper.js" : "keeper.js", import.meta.url))]
    : [SINGLE_FILE, "keeper"];
/** A fork costs more the more memory and threads there are, and the keeper forks for every container. */
const KEEPER_FLAGS = [
  "--no-warnings",
  "--max-semi-space-size=1",
  "--optimize-for-size",
  "--single-threaded",
  "--v8-pool-size=1",
];
const ATTACH_TIMEOUT_MS = 30_000;
const ATTACH_RETRY_MS = 5;
const SOCKET_PATH_BYTES = 100;

/** The `cgroup` driver if there is a subtree to make groups in, else the `process` driver. */
export async function openDriver(layout: Layout, subtree?: string): Promise<Driver> {
  for (const dir of [layout.keeper, layout.logs]) {
    fs.mkdirSync(dir, { recursive: true });
    fs.chmodSync(dir, 0o700);
  }
  const driver = new KeeperDriver(layout, subtree);
  await driver.attach();
  return driver;
}

class KeeperDriver extends EventEmitter<DriverEvents> implements Driver {
  readonly containers = new Map<string, ContainerRecord>();
  generation = 0;
  lending: Lending | undefined;
  fault: string | undefined;
  sample: Sample = { cpuMillis: 0, memoryMiB: 0 };
  readonly #layout: Layout;
  readonly #subtree: string | undefined;
  #socket: Socket | undefined;
  #reattaching: Promise<unknown> | undefined;
  #isClosed = false;

  constructor(layout: Layout, subtree: string | undefined) {
    super();
    this.#layout = layout;
    this.#subtree = subtree;
  }

  /** What is sent to a keeper that has died is lost. The next one's greeting shows that, and the agent sends it again. */
  apply(changes: Changes): void {
    this.generation = changes.generation;
    this.lending = changes.lending ?? this.lending;
    for (const id of changes.forget) if (this.containers.get(id)?.state === "finished") this.containers.delete(id);
    for (const { id, ports, gpus } of changes.start.flatMap(({ containers }) => containers)) {
      if (!this.containers.has(id)) this.containers.set(id, { id, state: "accepted", ports, gpus });
    }
    for (const stop of changes.stop) {
      this.containers.set(stop.id, { id: stop.id, state: "accepted", stop, ...this.containers.get(stop.id) });
    }
    // Otherwise terms that are called off before the keeper has confirmed them would not be seen to differ.
    for (const { id, eviction, lease } of changes.terms) {
      const record = this.containers.get(id);
      if (record === undefined) continue;
      this.containers.set(id, {
        ...record,
        ...(changesEviction(record, eviction) && { eviction }),
        ...(changesLease(record, lease) && { lease }),
      });
    }
    const start = changes.start.map((shared) => ({ ...shared, subtree: this.#subtree }));
    if (this.#socket?.writable) send(this.#socket, { ...changes, start });
  }

  follow(progress: Progress): void {
    this.apply({ generation: this.generation, start: [], stop: [], terms: [], clockLeadMs: 0, forget: [], progress });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#reattaching;
    const socket = this.#socket;
    if (socket !== undefined) await new Promise((resolve) => socket.once("close", resolve).end());
  }

  /** Connects to the directory's keeper, starting one if there is none. */
  async attach(): Promise<void> {
    const logPath = join(this.#layout.keeper, "log");
    const deadlineMs = performance.now() + ATTACH_TIMEOUT_MS;
    let keeper: ChildProcess | undefined;
    let logBytes = 0;
    while (!(await this.#greet())) {
      if (keeper === undefined || deservesAnotherTry(keeper)) {
        logBytes = fs.statSync(logPath, { throwIfNoEntry: false })?.size ?? 0;
        keeper = await startKeeper(this.#layout, logPath);
      } else if (keeper.exitCode !== null || keeper.signalCode !== null) {
        const said = fs.readFileSync(logPath).subarray(logBytes).toString().trim();
        throw new Error(`The agent's keeper process did not start: ${said || keeper.signalCode}`);
      }
      if (performance.now() > deadlineMs)
        throw new Error(`The keeper process in ${this.#layout.keeper} does not answer.`);
      await sleep(ATTACH_RETRY_MS);
    }
  }

  /** False if no keeper answers. */
  async #greet(): Promise<boolean> {
    const socket = connectIn(this.#layout.keeper);
    socket.setTimeout(ATTACH_TIMEOUT_MS, () => socket.destroy());
    return new Promise((resolve, reject) => {
      socket.on("close", () => {
        resolve(false);
        if (socket === this.#socket) this.#onKeeperGone();
      });
      receive<Update>(socket, (update) => {
        if (socket !== this.#socket) {
          try {
            this.#onGreeting(socket, update as Greeting);
            resolve(true);
          } catch (error) {
            reject(error);
            socket.destroy();
            return;
          }
        }
        this.#onUpdate(update);
      });
    });
  }

  #onGreeting(socket: Socket, { format, generation, lending }: Greeting): void {
    checkFormat(format, `The keeper process in ${this.#layout.keeper}`);
    this.#socket = socket.setTimeout(0);
    this.generation = generation;
    this.lending = lending;
    this.containers.clear();
  }

  #onUpdate({ records, output, sample, interval, fault }: Update): void {
    const hasChanged = records !== undefined || fault !== this.fault;
    this.fault = fault;
    for (const record of records ?? []) this.containers.set(record.id, record);
    this.sample = sample ?? this.sample;
    if (this.#isClosed) return;
    if (sample !== undefined) this.emit("sample", sample, interval);
    if (hasChanged) this.emit("change");
    if (output !== undefined) this.emit("output", output);
  }

  #onKeeperGone(): void {
    this.#socket = undefined;
    if (!this.#isClosed) this.#reattaching = this.attach().catch((error) => this.emit("failure", error));
  }
}

/** It has ended, and not by a fault of its own. */
function deservesAnotherTry({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode === 0 || exitCode === EXIT_DUPLICATE || signalCode === "SIGKILL";
}

async function startKeeper(layout: Layout, logPath: string): Promise<ChildProcess> {
  const log = fs.openSync(logPath, "a", 0o600);
  const keeper = spawn(process.execPath, [...KEEPER_FLAGS, ...KEEPER, layout.root], {
    cwd: "/",
    env: { PATH: `${SYSTEM_PATH}:${process.env.PATH}` },
    detached: true,
    stdio: ["ignore", "ignore", log],
  });
  fs.closeSync(log);
  keeper.unref();
  await once(keeper, "spawn");
  return keeper;
}

/** A long path is reached through a short link, which takes room on a disk. Node connects before returning. */
function connectIn(dir: string): Socket {
  const path = join(dir, SOCKET_NAME);
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return connect(path);
  const shortcut = join(fs.mkdtempSync("/tmp/heddle-"), "keeper");
  try {
    fs.symlinkSync(dir, shortcut);
    return connect(join(shortcut, SOCKET_NAME));
  } finally {
    fs.rmSync(join(shortcut, ".."), { recursive: true });
  }
}
