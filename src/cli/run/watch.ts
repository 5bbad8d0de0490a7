/** `heddle run` once its job is submitted: output, progress, cancelling and the exit code. */
import { type App, type Event, type Heddle, isRefused, succeeded } from "../../client/index.ts";
import { describeEnd, describeOutcome, nameContainer } from "../describe.ts";
import { signalCode } from "../signals.ts";
import { CLOSED_PIPE_CODE, type Format, jsonLine, note, onClosedOutput, write } from "../terminal.ts";
import { Failures } from "./exit-code.ts";
import { OutputCopier } from "./output.ts";
import { outputMode } from "./sink.ts";
import { whyWaiting } from "./waiting.ts";

const EXPLAIN_AFTER_MS = 1000;
const EXPLAIN_EVERY_MS = 15_000;

export async function watchJob(heddle: Heddle, app: App, format: Format, stop: Promise<string>): Promise<number> {
  const cancelled = cancelOn(heddle, app.id, stop);
  const output = new OutputCopier(heddle, { mode: outputMode(format, app), follow: true });
  const failures = new Failures();
  const explainer = explainWaits(heddle, app.id);
  let live = 0;
  let code = 1;
  try {
    for await (const event of heddle.events(app.id)) {
      if (format.json) await write("stdout", jsonLine(event));
      if (event.type === "container.allocated") live++;
      if (event.type === "container.started" || event.type === "container.finished") output.add(event.container);
      if (event.type === "container.finished") {
        live--;
        failures.record(event.container);
      }
      explainer.setWaiting(live === 0 && event.type !== "app.finished");
      if (event.type === "app.finished") {
        await output.done();
        code = event.state === "succeeded" ? 0 : failures.exitCode();
      }
      const news = cancelled.code === undefined ? progress(app, event) : undefined;
      if (news !== undefined) note(news);
    }
  } finally {
    explainer.setWaiting(false);
  }
  return cancelled.code ?? code;
}

/** Only what is out of the ordinary, so that a job that goes well prints nothing but its own output. */
function progress(app: App, event: Event): string | undefined {
  if (event.type === "node.changed") return `Node ${event.node} is ${event.state}.`;
  if (event.type === "app.finished") {
    const isAlreadySaid = event.state === "failed" && app.asks[0]?.count === 1;
    return event.state === "succeeded" || isAlreadySaid ? undefined : describeEnd({ ...event, id: app.id });
  }
  if (event.type !== "container.finished") return undefined;
  const { outcome } = event.container;
  if (outcome === undefined || succeeded(outcome) || outcome.reason === "cancelled") return undefined;
  return `${nameContainer(event.container)}: ${describeOutcome(outcome)}`;
}

/** Cancels at Ctrl-C, or when nobody reads the output any more. `code` is then what to exit with. */
function cancelOn(heddle: Heddle, id: string, stop: Promise<string>): { code?: number } {
  const cancelled: { code?: number } = {};
  const cancel = (code: number): void => {
    if (cancelled.code !== undefined) return;
    cancelled.code = code;
    heddle.cancelApp(id).catch((error) => {
      if (!isRefused(error, "app-finished")) note(`Could not cancel ${id}: ${error.message}`);
    });
  };
  onClosedOutput(() => cancel(CLOSED_PIPE_CODE));
  void stop.then((signal) => {
    note(`Cancelling ${id}. Press Ctrl-C again to leave without waiting.`);
    cancel(signalCode(signal));
  });
  return cancelled;
}

/** While the job has no container, says why, and again whenever the reason changes. */
function explainWaits(heddle: Heddle, id: string): { setWaiting(waiting: boolean): void } {
  let timer: NodeJS.Timeout | undefined;
  let said: string | undefined;
  const explainIn = (delayMs: number): void => {
    const mine = setTimeout(async () => {
      // The events report a failure of the connection; here it only means that there is nothing to say.
      const why = await heddle
        .getApp(id)
        .then((app) => whyWaiting(heddle, app))
        .catch(() => undefined);
      if (timer !== mine) return;
      if (why !== undefined && why !== said) note(why);
      said = why ?? said;
      explainIn(EXPLAIN_EVERY_MS);
    }, delayMs);
    timer = mine;
  };
  explainIn(EXPLAIN_AFTER_MS);
  return {
    setWaiting(waiting): void {
      clearTimeout(timer);
      timer = undefined;
      if (waiting) explainIn(EXPLAIN_AFTER_MS);
    },
  };
}
