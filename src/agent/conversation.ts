/** The agent's side of the protocol on one socket: what to send, and when. */
import { PROTOCOL_VERSION } from "../protocol/agent-protocol.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ContainerStatus, Heartbeat, Orders, Sample } from "../protocol/schemas/agent.ts";
import type { Machine } from "../protocol/schemas/nodes.ts";
import { backoffMs } from "./backoff.ts";
import type { ContainerRecord } from "./driver.ts";
import type { Log } from "./log.ts";
import { LogReads } from "./logs/reads.ts";
import type { Outlook } from "./outlook.ts";
import { mergePeaks } from "./peaks.ts";
import type { Supervisor } from "./supervisor.ts";

const LEAST_PATIENCE_MS = 10_000;
/** What was sent, and answered, but did not change the wanted set is sent again this often. */
const REPEAT_MS = 1000;

export interface Line {
  send(heartbeat: Heartbeat): void;
  hangUp(why: string): void;
}

export class Conversation {
  readonly reads: LogReads;
  readonly #line: Line;
  readonly #supervisor: Supervisor;
  readonly #outlook: Outlook;
  readonly #log: Log;
  #seq = 0;
  #inFlight: Heartbeat | undefined;
  #heartbeatMs = LEAST_PATIENCE_MS;
  #isPaused = false;
  #problems = 0;
  /** For the reply, the end of a pause or the next heartbeat, whichever is awaited. */
  #timer: NodeJS.Timeout | undefined;
  #repeatTimer: NodeJS.Timeout | undefined;
  readonly #machine: Machine;
  /** The server has yet to take a message on this socket. */
  #isFirst = true;
  /** What was last said to put the server right, so that it is not said again at once. */
  #corrected: { holding?: string; fault?: string } = {};
  readonly #told = new Map<string, string>();
  #peaks: Sample | undefined;

  constructor(line: Line, supervisor: Supervisor, outlook: Outlook, machine: Machine, log: Log) {
    this.#line = line;
    this.#supervisor = supervisor;
    this.#outlook = outlook;
    this.#machine = machine;
    this.#log = log;
    this.reads = new LogReads(supervisor.logs, {
      stateOf: (id) => supervisor.logStateOf(id),
      answer: (chunk) => line.send({ chunks: [chunk] }),
      follow: (progress) => supervisor.driver.follow(progress),
    });
    this.#speak(true);
  }

  onOrders({ seq, now, heartbeatMs, wanted, reads, problem }: Orders): void {
    const isSooner = heartbeatMs < this.#heartbeatMs;
    if (heartbeatMs > 0) this.#heartbeatMs = Math.min(heartbeatMs, 2 ** 31 - 1);
    // The set goes first, so that the next message is not about what this one acknowledges.
    if (wanted !== undefined) this.#supervisor.take(wanted, now);
    for (const read of reads ?? []) this.reads.add(read);
    const answered = this.#inFlight;
    // The server cannot echo the `seq` of a message that it could not read.
    const isReply = seq === undefined ? problem !== undefined : seq === answered?.seq;
    if (answered === undefined || !isReply) {
      if (isSooner && answered === undefined && !this.#isPaused)
        this.#after(this.#heartbeatMs, () => this.#speak(true));
      return;
    }
    this.#inFlight = undefined;
    if (problem === undefined) this.#onTaken();
    else this.#onRefused(answered, problem.detail);
  }

  onChange(): void {
    this.reads.onChange();
    this.#speak(false);
  }

  /** If a message is in flight, the outlook says so again with its next sample. */
  onNews(): void {
    this.#speak(true);
  }

  onSample(sample: Sample): void {
    this.#peaks = mergePeaks(this.#peaks, sample);
  }

  close(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#repeatTimer);
    this.reads.close();
  }

  #onTaken(): void {
    this.#problems = 0;
    this.#isFirst = false;
    this.#after(this.#heartbeatMs, () => this.#speak(true));
    if (this.#told.size > 0 || (this.#corrected.holding ?? this.#corrected.fault) !== undefined)
      this.#repeatTimer ??= setTimeout(() => this.#repeat(), REPEAT_MS);
    this.#speak(false);
  }

  #onRefused({ usage }: Heartbeat, detail: string): void {
    // One refusal is routine, as during a deploy.
    if (this.#problems > 0)
      this.#log({ event: "heartbeat.refused", message: `The server did not take a heartbeat: ${detail}` });
    if (usage !== undefined) this.#peaks = mergePeaks(usage, this.#peaks ?? usage);
    this.#told.clear();
    this.#corrected = {};
    this.#isPaused = true;
    this.#after(backoffMs(this.#problems++), () => {
      this.#isPaused = false;
      this.#speak(true);
    });
  }

  #repeat(): void {
    this.#repeatTimer = undefined;
    this.#told.clear();
    this.#corrected = {};
    this.#speak(false);
  }

  /** Sends what there is to say. If there is nothing, it sends only if a heartbeat is due. */
  #speak(isDue: boolean): void {
    if (this.#inFlight !== undefined || this.#isPaused) return;
    const supervisor = this.#supervisor;
    const isFirst = this.#isFirst;
    const { holding, fault } = this.#corrections();
    const withHolding = isFirst || (holding !== undefined && holding !== this.#corrected.holding);
    const withMachine = isFirst || (fault !== undefined && fault !== this.#corrected.fault);
    const untold = supervisor.news().filter((record) => this.#told.get(record.id) !== gistOf(record));
    if (!isDue && !withHolding && !withMachine && untold.length === 0) return;

    // A container that has grown must leave the forecast as soon as the server hears of its new size.
    const needsSample = isDue || untold.some(({ update }) => update !== undefined);
    const usage = this.#peaks ?? (needsSample ? supervisor.driver.sample : undefined);
    const heartbeat: Heartbeat = {
      v: isFirst ? PROTOCOL_VERSION : undefined,
      seq: ++this.#seq,
      generation: supervisor.generation,
      holding: withHolding ? supervisor.holding() : undefined,
      machine: withMachine ? { ...this.#machine, fault: supervisor.driver.fault } : undefined,
      usage,
      ...(usage && this.#outlook.take()),
    };
    if (untold.length > 0 || isFirst)
      heartbeat.containers = this.#tell(untold, LIMITS.requestBytes - sizeOf(heartbeat));
    this.#corrected = { holding, fault };
    this.#peaks = undefined;
    this.#inFlight = heartbeat;
    this.#after(Math.max(this.#heartbeatMs, LEAST_PATIENCE_MS), () => this.#line.hangUp("the server does not answer"));
    this.#line.send(heartbeat);
  }

  /**
   * What the newest set shows the server to lack or to have wrong, each as a text that differs with the answer. Going
   * by the set, and not by what was said, also puts right a message that was overtaken.
   */
  #corrections(): { holding?: string; fault?: string } {
    const { wanted, hasStrays, lacksLaunches, driver } = this.#supervisor;
    if (wanted === undefined) return {};
    return {
      holding: lacksLaunches || hasStrays !== (wanted.hasStrays ?? false) ? `${lacksLaunches} ${hasStrays}` : undefined,
      fault: driver.fault === wanted.fault ? undefined : `${driver.fault}`,
    };
  }

  /** As many statuses as fit. */
  #tell(untold: ContainerRecord[], roomBytes: number): ContainerStatus[] {
    const statuses: ContainerStatus[] = [];
    let bytes = sizeOf({ containers: [] });
    for (const record of untold) {
      const status = this.#supervisor.statusOf(record);
      bytes += sizeOf(status) + 1;
      if (bytes >= roomBytes) break;
      statuses.push(status);
      this.#told.set(record.id, gistOf(record));
    }
    return statuses;
  }

  #after(delayMs: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delayMs);
  }
}

/** Differs whenever there is something new to tell. */
function gistOf({ state, update, renewal }: ContainerRecord): string {
  return `${state} ${update?.id} ${renewal?.id}`;
}

function sizeOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
