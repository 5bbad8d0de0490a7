import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { type Change, type Container, type Heddle, UpdateError } from "../../client/index.ts";
import { describeTerms, describeUpdates, describeWait, nameContainer } from "../../client/wording/index.ts";
import { parseDuration } from "../../protocol/units.ts";
import { connect } from "../connect.ts";
import { amount } from "../flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { signalCode, stopRequested } from "../signals.ts";
import { addContainerChoice, type ContainerChoice, findContainer } from "../target.ts";
import { type Format, note, show } from "../terminal.ts";

interface Flags extends Format, ResourceFlags, ContainerChoice {
  timeout?: number;
  wait: boolean;
}

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 5000;

export function addUpdateCommands(program: Command): void {
  const add = (name: string, description: string, execution?: Change["execution"]): Command => {
    const command = addContainerChoice(program.command(name).description(description));
    return addResourceFlags(command, { cpu: "as it is", memory: "as it is", gpus: "as it is" })
      .option("--timeout <duration>", "how long to wait for room; 0s is now or never", amount(parseDuration))
      .option("--no-wait", "leave the update pending, and exit")
      .action((id: string, flags: Flags) => update(id, execution, flags));
  };
  const resize = "change a container's size without restarting it";
  add("resize", `${resize}; if its index runs again, that is at the size of its ask`).summary(resize);
  add("promote", "make a container guaranteed", "guaranteed");
  add("demote", "make a container opportunistic", "opportunistic");
}

async function update(id: string, execution: Change["execution"], flags: Flags): Promise<void> {
  const given = resourcesOf(flags);
  const resources = Object.keys(given).length > 0 ? given : undefined;
  if ((resources ?? execution) === undefined)
    throw new Error("Say what to change, with --cpu, --memory, --gpus or --extra.");
  const heddle = connect();
  const container = await findContainer(heddle, id, flags);
  try {
    const change = { resources, execution, timeoutMs: flags.timeout };
    const now = await (flags.wait ? carryOut : leavePending)(heddle, container, change);
    const pending = describeUpdates(now);
    show(flags, now, () => [`${nameContainer(now)} is ${describeTerms(now)}${pending ? `; ${pending}` : ""}`]);
  } catch (error) {
    if (!(error instanceof UpdateError)) throw error;
    note(`heddle: ${nameContainer(container)} was not changed (${error.code}): ${error.message}`);
    process.exitCode ??= 1;
  }
}

/** A denial that comes at once is still reported. */
export function leavePending(heddle: Heddle, { id }: Container, change: Change): Promise<Container> {
  const pending = new AbortController();
  return heddle.update(id, change, { signal: pending.signal, onPending: () => pending.abort() }).catch((error) => {
    if (!pending.signal.aborted) throw error;
    return heddle.getContainer(id);
  });
}

async function carryOut(heddle: Heddle, container: Container, change: Change): Promise<Container> {
  const stop = stopRequested();
  const over = new AbortController();
  let stoppedBy: string | undefined;
  const onPending = (): void => {
    // The update itself reports a failure of the connection; here it only means that there is nothing to say.
    sayWhy(heddle, container, over.signal).catch(() => undefined);
    void stop.then(async (signal) => {
      if (over.signal.aborted) return;
      stoppedBy = signal;
      note("Cancelling the update. Press Ctrl-C again to leave without waiting.");
      await heddle.cancelUpdate(container.id).catch((error) => note(`Could not cancel it: ${error.message}.`));
    });
  };
  try {
    return await heddle.update(container.id, change, { onPending });
  } catch (error) {
    if (stoppedBy !== undefined) process.exitCode = signalCode(stoppedBy);
    throw error;
  } finally {
    over.abort();
  }
}

/** Until the signal, and again whenever the reason changes. */
async function sayWhy(heddle: Heddle, { id, app, node }: Container, signal: AbortSignal): Promise<never> {
  let said: string | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    await sleep(pauseMs, undefined, { signal });
    const { asks, more } = await heddle.explainApp(app, signal);
    const wait = asks.find(({ container }) => container === id);
    const reason = wait?.reason ?? (more > 0 ? "unlisted" : "sent");
    if (reason === said) continue;
    said = reason;
    if (wait !== undefined) note(describeWait(app, wait));
    else if (more > 0) note(`The update of ${id} is pending. See \`heddle status ${id}\`.`);
    else note(`The update of ${id} is waiting for node ${node} to make way for it and apply it.`);
  }
}
