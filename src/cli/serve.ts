import type { Agent } from "../agent/index.ts";
import { counted } from "../client/wording/index.ts";
import { stopRequested } from "./signals.ts";
import { note, onClosedOutput } from "./terminal.ts";

interface Service {
  agent: Agent | undefined;
  /** Rejects if something else that the command runs cannot go on. */
  failure?: Promise<never>;
  onReady(): void;
}

/** The life of `dev` and `agent`: announce when ready, and run until Ctrl-C or a failure. */
export async function serveUntilStopped({ agent, failure, onReady }: Service): Promise<void> {
  // A script that reads only the first line has not asked for the machine to leave.
  onClosedOutput(() => undefined);
  const ended = Promise.race([stopRequested(), agent?.done, failure].filter((end) => end !== undefined));
  try {
    const isReady = await Promise.race([ended.then(() => false), Promise.resolve(agent?.ready).then(() => true)]);
    if (isReady) onReady();
    await ended;
  } finally {
    const running = agent?.running() ?? 0;
    await agent?.stop();
    const left = `${counted(running, "container")} still running`;
    if (running > 0) note(`Stopped, with ${left}. Start again with the same data to take over.`);
  }
}
