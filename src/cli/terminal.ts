/** Data goes to standard output and progress to standard error. Users' text is escaped on the way to either. */
import { aboveProgress } from "./display/progress-line.ts";
import { type Block, jsonLine, render, screenOf } from "./display/text.ts";

export interface Format {
  json?: boolean;
}

type Stream = "stdout" | "stderr";

/** What a shell reports for a program that SIGPIPE ended. */
export const CLOSED_PIPE_CODE = 141;

let leave: (() => void) | undefined;

/** A reader that has had enough, as in `heddle ls | head`, is no error. The command goes on to its own exit code. */
export function watchPipes(): void {
  process.stderr.on("error", () => undefined);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") return leave?.();
    note(`heddle: cannot write the output: ${error.message}`);
    process.exitCode = 1;
    (leave ?? process.exit)();
  });
}

/** For a command that has something to do before it exits. */
export function onClosedOutput(action: () => void): void {
  leave = action;
}

/** For a command whose whole work is to print. If it was also waiting for an end, it has not succeeded. */
export function exitOnClosedOutput({ isWaiting }: { isWaiting: boolean }): void {
  onClosedOutput(() => process.exit(process.exitCode || (isWaiting ? CLOSED_PIPE_CODE : 0)));
}

export function note(...lines: string[]): void {
  void write("stderr", textFor("stderr", lines));
}

export function print(blocks: Block[]): void {
  void write("stdout", textFor("stdout", blocks));
}

function textFor(stream: Stream, blocks: Block[]): string {
  return render(blocks, screenOf(process[stream]))
    .map((line) => `${line}\n`)
    .join("");
}

/** Prints the data as one line of JSON, or else what describes it. */
export function show({ json }: Format, data: unknown, describe: () => Block[]): void {
  if (json) void write("stdout", jsonLine(data));
  else print(describe());
}

/** Resolves once the text has left, so that a slow reader slows the source instead of filling memory. */
export function write(stream: Stream, data: string | Uint8Array): Promise<void> {
  return new Promise((resolve) => aboveProgress(() => process[stream].write(data, () => resolve())));
}
