/**
 * A day of usage. Rows written are what costs, so frames wait in the contact until their five minutes are over, and
 * then overwrite the row of the same five minutes of the day before.
 */
import { greaterUsage } from "../../core/node/peak.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { History } from "../../protocol/schemas/nodes.ts";
import type { Contact } from "./contact.ts";
import { FIGURES_PER_CONTAINER, type Frame, frameOf, mergeFrames, usageIn } from "./frames.ts";

const FRAME_MS = 60_000;
const ROW_MS = 300_000;
const KEPT_MS = 86_400_000;
/** What is older is read as one point a row. */
const DETAILED_MS = 3_600_000;
/** Of the attachment's 16 KiB, for containers' figures. The rest is for the speaker, its token and the small fields. */
const MOST_FIGURES = (14 * 1024) / Uint32Array.BYTES_PER_ELEMENT;

export class UsageHistory {
  readonly #rows: SyncKvStorage;

  constructor(rows: SyncKvStorage) {
    this.#rows = rows;
  }

  /** Gives the contact as it is after a message. */
  record(last: Contact | undefined, heardAt: number, sample: Sample | undefined): Contact {
    if (sample === undefined) return { ...last, heardAt };
    const frame = frameOf(heardAt, sample);
    const { machine, containers } = frame;
    let recent = [...(last?.recent ?? [])];
    const open = recent.at(-1);
    if (open !== undefined && stepOf(open.at, ROW_MS) !== stepOf(heardAt, ROW_MS)) {
      this.flush(last);
      recent = [];
    }
    if (open !== undefined && stepOf(open.at, FRAME_MS) === stepOf(heardAt, FRAME_MS))
      recent.splice(-1, 1, mergeFrames(open, frame));
    else recent.push(frame);
    return { ...last, heardAt, machine, containers, recent: squeezed(recent, MOST_FIGURES - containers.length) };
  }

  /** Also for a contact that is about to be dropped. A later one may add to the same row. */
  flush(contact: Contact | undefined): void {
    const frames = unwritten(contact);
    if (frames[0] === undefined) return;
    const row = stepOf(frames[0].at, ROW_MS);
    // An agent that keeps connecting anew must not make the row grow without end.
    this.#rows.put(keyOf(row), squeezed(this.#framesOf(row, frames), 4 * MOST_FIGURES));
  }

  /** Of one container, or else of the machine. */
  read(contact: Contact | undefined, container: string | undefined, since: number, now: number): History {
    const waiting = unwritten(contact);
    const history: History = [];
    for (let row = stepOf(Math.max(since, now - KEPT_MS + ROW_MS), ROW_MS); row <= stepOf(now, ROW_MS); row++) {
      const points = this.#framesOf(row, waiting).flatMap((frame) => {
        const usage = usageIn(frame, container);
        return usage === undefined ? [] : [{ at: frame.at, ...usage }];
      });
      if (points.length < 2 || now - row * ROW_MS <= DETAILED_MS) history.push(...points);
      else history.push(points.reduce((peak, point) => ({ at: peak.at, ...greaterUsage(peak, point) })));
    }
    return history;
  }

  /** Those stored and those given, less any from another time, at most one a minute. */
  #framesOf(row: number, more: readonly Frame[]): Frame[] {
    const byMinute = new Map<number, Frame>();
    for (const frame of [...(this.#rows.get<Frame[]>(keyOf(row)) ?? []), ...more]) {
      if (stepOf(frame.at, ROW_MS) !== row) continue;
      const minute = stepOf(frame.at, FRAME_MS);
      const earlier = byMinute.get(minute);
      byMinute.set(minute, earlier === undefined ? frame : mergeFrames(earlier, frame));
    }
    return [...byMinute.values()];
  }
}

/** The last heartbeat's figures stand in for any containers that the frames had no room for. */
function unwritten(contact: Contact | undefined): readonly Frame[] {
  const { recent = [], machine, containers } = contact ?? {};
  const open = recent.at(-1);
  return open && machine && containers ? recent.with(-1, mergeFrames(open, { machine, containers })) : recent;
}

/** Gives up detail in time first, and only then containers. */
function squeezed(frames: Frame[], mostFigures: number): Frame[] {
  const [first, second, ...rest] = frames;
  const figures = frames.reduce((sum, { containers }) => sum + containers.length, 0);
  if (first === undefined || figures <= mostFigures) return frames;
  if (second !== undefined) return squeezed([mergeFrames(first, second), ...rest], mostFigures);
  return [{ ...first, containers: first.containers.slice(0, mostFigures - (mostFigures % FIGURES_PER_CONTAINER)) }];
}

function stepOf(at: number, stepMs: number): number {
  return Math.floor(at / stepMs);
}

function keyOf(row: number): string {
  return `history ${row % (KEPT_MS / ROW_MS)}`;
}
