/** The machine agent. Its manual starts at `docs/agent.md`. */
import { chmodSync, constants, mkdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { chooseSubtree, limitsOf } from "./cgroup/subtree.ts";
import { Connection } from "./connection.ts";
import { type Layout, layoutOf } from "./data-directory.ts";
import { Enrolment, readEnrolment } from "./enrolment.ts";
import { checkJournalFormat } from "./keeper/journal.ts";
import { openDriver } from "./keeper-driver.ts";
import { lockDirectory } from "./lock.ts";
import type { Log } from "./log.ts";
import { LogStore } from "./logs/store.ts";
import { detectMachine, wholeMachine } from "./machine.ts";
import type { AgentOptions } from "./options.ts";
import { Outlook } from "./outlook.ts";
import { freePort } from "./ports.ts";
import { Supervisor } from "./supervisor.ts";
import { accountsFor } from "./users.ts";

export { Dismissed } from "./connection.ts";
export { logAsJson } from "./log.ts";
export type { AgentOptions };

const PRUNE_LOGS_EVERY_MS = 1000;

export interface Agent {
  name: string;
  /** Resolves with the first wanted set. Rejects if the agent ends before that. */
  ready: Promise<void>;
  /** Resolves after `stop`. Rejects when the agent cannot go on: it was removed or fenced, or its token was refused. */
  done: Promise<void>;
  /** How many containers have not finished. */
  running(): number;
  /** Leaves containers running, for the next agent on the same data directory to adopt. */
  stop(): Promise<void>;
}

/**
 * Resolves once the machine is set up, whether or not the server is.
 *
 * @example
 * const agent = await startAgent({ url, cluster: "default", token, dataDir: "/var/lib/heddle" });
 * await agent.ready;
 */
export async function startAgent(given: AgentOptions): Promise<Agent> {
  const options = { ...given, token: given.token?.trim(), dataDir: resolve(given.dataDir) };
  const { url, cluster, dataDir, onLog: log = () => undefined } = options;
  const accountOf = accountsFor(options);
  const layout = layoutOf(dataDir);
  prepareDirectory(layout, options);
  const unlock = await lockDirectory(dataDir);
  try {
    const enrolment = new Enrolment(layout.enrolment, options);
    const subtree = chooseSubtree(options);
    if (subtree !== undefined) log({ event: "driver.chosen", message: `Containers get cgroups in ${subtree}.` });
    const { machine: found, gpus } = detectMachine(options, subtree === undefined ? undefined : limitsOf(subtree));
    const machine = { ...found, endsAt: enrolment.endsAt };
    const driver = await openDriver(layout, subtree);
    const { address, capacity } = machine;
    const outlook = new Outlook(driver, { capacity, whole: wholeMachine(), lendsMemory: subtree !== undefined });
    const site = { url, cluster, address, memoryMiB: capacity.memoryMiB, gpus, accountOf, freePort };
    const supervisor = new Supervisor(driver, new LogStore(layout.logs, log), site);
    const connect = (signal: AbortSignal): Promise<never> =>
      new Connection({
        enrolment,
        supervisor,
        outlook,
        machine,
        log,
        signal,
        onTokenSpare: options.onTokenSpare,
      }).run();
    return { name: enrolment.name, ...serve(supervisor, connect, unlock, log) };
  } catch (error) {
    unlock();
    throw error;
  }
}

/** One that cannot be used is refused before anything is written to it. */
function prepareDirectory({ root, enrolment, journal }: Layout, { personal }: AgentOptions): void {
  // Tenants pass through it to their own directories. Everything else in it is closed to them.
  if (mkdirSync(root, { recursive: true }) !== undefined) chmodSync(root, 0o711);
  if (!personal && (statSync(root).mode & constants.S_IWOTH) !== 0)
    throw new Error(`Anyone can write to ${root}, and so could replace the agent's files. Run chmod o-w on it.`);
  readEnrolment(enrolment);
  checkJournalFormat(journal);
}

function serve(
  supervisor: Supervisor,
  connect: (signal: AbortSignal) => Promise<never>,
  unlock: () => void,
  log: Log,
): Omit<Agent, "name"> {
  const { driver, logs } = supervisor;
  const ending = new AbortController();
  const stopped = new Error("The agent was stopped before it had joined.");
  const ready = Promise.withResolvers<void>();
  supervisor.once("wanted", ready.resolve);
  driver.on("failure", (error) => ending.abort(error));
  const loading = logs
    .load(driver.containers.keys())
    .catch((error) => log({ event: "logs.failed", message: `Cannot take stock of old logs: ${error}` }));
  const pruning = setInterval(() => logs.prune(), PRUNE_LOGS_EVERY_MS);

  const done = connect(ending.signal).catch(async (error) => {
    const cause = ending.signal.reason ?? error;
    clearInterval(pruning);
    await Promise.all([driver.close(), loading]);
    unlock();
    ready.reject(cause);
    if (cause !== stopped) throw cause;
  });
  // A caller may wait on either promise alone.
  const ended = Promise.allSettled([ready.promise, done]);
  return {
    ready: ready.promise,
    done,
    running: () => supervisor.holding().length,
    async stop(): Promise<void> {
      ending.abort(stopped);
      await ended;
    },
  };
}
