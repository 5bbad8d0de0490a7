/** A real process that keeps writing down what it sees, so that a check need not take the scheduler's word. */
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { AskRequest, Container, Heddle, Resources } from "../../src/client/index.ts";
import { type Found, until } from "../../test/support/until.ts";

/** In the shell, since the user that work runs as may not be able to reach this Node. */
const PROGRAM = `
notes="$0/$HEDDLE_CONTAINER"
trap ': >> "$notes.term"; [ "$1" = ignore ] || exit 0' TERM
until [ -e "$notes.exit" ]; do
  read -r status < "$HEDDLE_STATUS_FILE"
  printf '{"pid":%d,"peers":"%s","status":%s}\\n' $$ "$HEDDLE_PEERS" "$status" >> "$notes"
  sleep 0.1
done
read -r code < "$notes.exit"
exit "$code"`;

const PATIENCE_MS = 30_000;
const POLL_MS = 25;
/** A file's time comes from a clock that moves in steps of up to this. */
const FILE_CLOCK_STEP_MS = 10;

export interface Note {
  pid: number;
  peers: string;
  /** Its status file. */
  status: Pick<Container, "execution" | "leaseEndsAt" | "deadlineAt"> & {
    resources: Resources;
    evictionReason?: string;
  };
}

export interface Venue {
  readonly heddle: Heddle;
  /** Where any user may write. */
  readonly workDir: string;
}

export interface WitnessAsk extends Omit<AskRequest, "name" | "launch"> {
  onSigterm?: "exit" | "ignore";
  stopGraceMs?: number;
}

/** Gives the application's id. */
export async function submitWitnesses(venue: Venue, name: string, given: WitnessAsk = {}): Promise<string> {
  const { onSigterm = "exit", stopGraceMs, resources, ...ask } = given;
  const launch = { command: ["sh", "-c", PROGRAM, venue.workDir, onSigterm], stopGraceMs };
  const asks = [{ ...ask, name: "main", resources: { memoryMiB: 64, ...resources }, launch }];
  return (await venue.heddle.submitApp({ name, asks })).id;
}

/** The application's container number `nth`, counted from 0 in the order of their grants, once it has made a note. */
export async function witnessOf({ heddle, workDir }: Venue, app: string, nth = 0): Promise<Witness> {
  const container = await soon(`${app} has a container`, async () => {
    return (await heddle.listContainers({ app })).items[nth];
  });
  const witness = new Witness(container, workDir);
  await witness.next();
  return witness;
}

export async function startWitness(venue: Venue, name: string, ask?: WitnessAsk): Promise<Witness> {
  return witnessOf(venue, await submitWitnesses(venue, name, ask));
}

export class Witness {
  readonly id: string;
  readonly app: string;
  readonly #path: string;

  constructor({ id, app }: Container, dir: string) {
    this.id = id;
    this.app = app;
    this.#path = join(dir, id);
  }

  /** Oldest first; about ten a second while it runs. */
  get notes(): Note[] {
    const lines = existsSync(this.#path) ? readFileSync(this.#path, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }

  /** Of every process that has run as this container. */
  get pids(): number[] {
    return [...new Set(this.notes.map(({ pid }) => pid))];
  }

  /** When it first got SIGTERM, at the latest. */
  get signalledAt(): number | undefined {
    const mark = statSync(`${this.#path}.term`, { throwIfNoEntry: false });
    return mark && Math.ceil(mark.mtimeMs) + FILE_CLOCK_STEP_MS;
  }

  /** A note that it has yet to begin, which proves that it still runs. `skip` lets that many more go by. */
  next(skip = 0): Promise<Note> {
    // The very next may hold a status that it has already read.
    const index = this.notes.length + 1 + skip;
    return soon(`${this.id} makes a note`, () => this.notes[index]);
  }

  exit(code = 0): void {
    writeFileSync(`${this.#path}.draft`, `${code}\n`);
    renameSync(`${this.#path}.draft`, `${this.#path}.exit`);
  }
}

/** A person is watching, so it gives up sooner than a test would. */
export function soon<T>(what: string, look: () => T | Promise<T>): Promise<Found<T>> {
  return until(what, look, POLL_MS, PATIENCE_MS);
}
