/** `heddle run` once its job is submitted: output, progress, cancelling and the exit code. */
import { type App, type Heddle, isRefused } from "../../client/index.ts";
import { jsonLine } from "../display/text.ts";
import { signalCode } from "../signals.ts";
import { CLOSED_PIPE_CODE, type Format, note, onClosedOutput, write } from "../terminal.ts";
import { ArrayProgress } from "./array-progress.ts";
import { Failures } from "./exit-code.ts";
import { OutputCopier } from "./output.ts";
import { narrator } from "./progress.ts";
import { outputMode } from "./sink.ts";
import { WaitReporter } from "./waiting.ts";

export async function watchJob(heddle: Heddle, app: App, format: Format, stop: Promise<string>): Promise<number> {
  const cancelled = cancelOn(heddle, app.id, stop);
  const output = new OutputCopier(heddle, { mode: outputMode(format, app), follow: true });
  const failures = new Failures(app.asks[0]?.gang === true);
  const waits = new WaitReporter(heddle, app.id);
  const progress = new ArrayProgress(heddle, app);
  const tell = narrator(app);
  let code = 1;
  try {
    for await (const event of heddle.events(app.id)) {
      // The end is the last line, after all the output.
      if (event.type === "app.finished") await output.done();
      if (format.json) await write("stdout", jsonLine(event));
      waits.hear(event);
      progress.hear(event);
      if (event.type === "container.started" || event.type === "container.finished") output.add(event.container);
      failures.hear(event);
      if (event.type === "app.finished") code = event.state === "succeeded" ? 0 : failures.exitCode();
      if (cancelled.code === undefined) tell(event);
    }
  } finally {
    waits.stop();
    progress.stop();
  }
  if (cancelled.code !== undefined || code !== 0 || output.isWhole) return cancelled.code ?? code;
  note(`heddle: ${app.id} succeeded, but the output here is incomplete.`);
  return 1;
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
