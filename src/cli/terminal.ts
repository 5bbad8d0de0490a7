/** Data goes to standard output and progress to standard error. Users' text is escaped on the way to either. */
export { counted } from "../client/wording/index.ts";

export interface Format {
  json?: boolean;
}

/** What a shell reports for a program that SIGPIPE ended. */
export const CLOSED_PIPE_CODE = 141;

let leave = (): void => process.exit();

/** A reader that has had enough, as in `heddle ls | head`, is no error. */
export function watchPipes(): void {
  process.stderr.on("error", () => undefined);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") return leave();
    note(`heddle: cannot write the output: ${error.message}`);
    process.exitCode = 1;
    leave();
  });
}

/** For a command that has something to do before it exits. */
export function onClosedOutput(action: () => void): void {
  leave = action;
}

/** Control characters, and those that reorder text, could forge a line or drive the terminal. */
const UNSAFE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export function printable(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character < " " ? JSON.stringify(character).slice(1, -1) : unicodeEscape(character),
  );
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function note(...lines: string[]): void {
  process.stderr.write(joined(lines));
}

export function print(lines: string[]): void {
  process.stdout.write(joined(lines));
}

function joined(lines: string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join("");
}

export function jsonLine(data: unknown): string {
  return `${JSON.stringify(data).replace(UNSAFE, unicodeEscape)}\n`;
}

/** Prints the data as one line of JSON, or else the lines that describe it. */
export function show({ json }: Format, data: unknown, describe: () => string[]): void {
  if (json) process.stdout.write(jsonLine(data));
  else print(describe());
}

/** Resolves once the text has left, so that a slow reader slows the source instead of filling memory. */
export function write(stream: "stdout" | "stderr", data: string | Uint8Array): Promise<void> {
  return new Promise((resolve) => process[stream].write(data, () => resolve()));
}

type Cell = string | number | undefined;

export function table<T>(items: T[], columns: Record<string, (item: T) => Cell>): string[] {
  const cells = Object.values(columns);
  return align([Object.keys(columns), ...items.map((item) => cells.map((cell) => cell(item)))]);
}

/** A name and a value to a line, leaving out what has no value. */
export function fields(values: Record<string, Cell>): string[] {
  return align(Object.entries(values).filter(([, value]) => value !== undefined && value !== ""));
}

function align(rows: Cell[][]): string[] {
  const texts = rows.map((row) => row.map((cell) => printable(String(cell ?? "-"))));
  const widths = texts.reduce<number[]>((most, row) => row.map((text, i) => Math.max(text.length, most[i] ?? 0)), []);
  return texts.map((row) => row.map((text, i) => (i < row.length - 1 ? text.padEnd(widths[i] ?? 0) : text)).join("  "));
}
