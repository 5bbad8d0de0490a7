/** The line at the bottom of a terminal that is drawn again as work advances, and makes way for all other output. */
import { fstatSync } from "node:fs";
import { printable, screenOf, shorten } from "./text.ts";

const BAR_WIDTH = 20;
const ERASE = "\r\x1b[K";

let wanted = "";
let drawn = "";

/** Not if the output goes to another program, such as a pager, which would write over the line. */
export function canDrawProgress(): boolean {
  return process.stderr.isTTY && process.env.TERM !== "dumb" && !fstatSync(process.stdout.fd).isFIFO();
}

/** `part` is from 0 to 1. */
export function drawProgress(part: number, text: string): void {
  const bar = "#".repeat(Math.min(Math.max(part, 0), 1) * BAR_WIDTH).padEnd(BAR_WIDTH, "-");
  // A line that reached the edge would wrap, and only its end could be erased.
  wanted = shorten(printable(`[${bar}] ${text}`), screenOf(process.stderr).columns - 1);
  draw(wanted);
}

export function endProgress(): void {
  wanted = "";
  draw("");
}

/** `write` has to end its last line if there is a progress line, which is drawn again below. */
export function aboveProgress(write: () => void): void {
  draw("");
  write();
  draw(wanted);
}

function draw(line: string): void {
  if (line !== drawn) process.stderr.write(ERASE + line);
  drawn = line;
}
