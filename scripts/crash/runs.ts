/** What really ran, by the processes' own word. Each appends a line to one file as it begins, and one as it ends. */
import { chmodSync, closeSync, fstatSync, openSync, readSync } from "node:fs";

export interface Run {
  container: string;
  app: string;
  index: number;
  node: string;
  pid: number;
  hasEnded: boolean;
  /** Another process of its index began between its own beginning and its end. */
  overlapped: boolean;
}

/** Some take a while, some leave a child behind, and some fail, so that a made-up outcome shows. */
const SCRIPT = `
  echo "begin $HEDDLE_CONTAINER $$ $HEDDLE_APP $HEDDLE_INDEX $HEDDLE_ADDRESS" >> "$0"
  case $HEDDLE_INDEX in
    *0) sleep 0.5 ;;
    *[13579]) sleep 0.1 ;;
    *22) (sleep 600; :) & ;;
  esac
  echo "end $HEDDLE_CONTAINER $$" >> "$0"
  exit $((HEDDLE_INDEX % 3))`;

export function exitCodeOf(index: number): number {
  return index % 3;
}

export class RunLog {
  readonly command: string[];
  readonly runs: Run[] = [];
  readonly #open = new Map<string, Run>();
  /** By application and index. */
  readonly #latest = new Map<string, Run>();
  readonly #file: number;
  #readBytes = 0;
  #partLine = "";

  constructor(path: string) {
    this.command = ["sh", "-c", SCRIPT, path];
    this.#file = openSync(path, "w+");
    chmodSync(path, 0o666);
  }

  /** Takes in what has been written since the last call. */
  read(): void {
    const bytes = Buffer.alloc(fstatSync(this.#file).size - this.#readBytes);
    this.#readBytes += readSync(this.#file, bytes, 0, bytes.length, this.#readBytes);
    const lines = (this.#partLine + bytes).split("\n");
    this.#partLine = lines.pop() ?? "";
    for (const line of lines) this.#take(line);
  }

  /** Those whose process exists at this moment. */
  running(): Run[] {
    this.read();
    return [...this.#open.values()].filter(({ pid }) => exists(pid));
  }

  close(): void {
    closeSync(this.#file);
  }

  #take(line: string): void {
    const [mark, container = "", pid, app = "", index, node = ""] = line.split(" ");
    const key = `${container} ${pid}`;
    if (mark === "begin") {
      const run = { container, app, index: Number(index), node, pid: Number(pid), hasEnded: false, overlapped: false };
      this.runs.push(run);
      this.#latest.set(`${app} ${index}`, run);
      this.#open.set(key, run);
    } else {
      const run = this.#open.get(key) as Run;
      run.hasEnded = true;
      run.overlapped = this.#latest.get(`${run.app} ${run.index}`) !== run;
      this.#open.delete(key);
    }
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
