/** The agent's side of the protocol on one socket: what to send, and when. */
import { listedIn } from "../core/node/reconcile.ts";
import { PROTOCOL_VERSION } from "../protocol/agent-protocol.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ContainerStatus, Heartbeat, Orders, Sample } from "../protocol/schemas/agent.ts";
import type { Machine } from "../protocol/schemas/nodes.ts";
import { backoffMs } from "./backoff.ts";
import type { ContainerRecord } from "./driver.ts";
import { LogReads } from "./logs/reads.ts";
import type { Log } from "./options.ts";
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
  /** The last that the server took on this socket. */
  #described: Machine | undefined;
  #owesHolding = true;
  /** The last `holding` that was taken, until it has been compared with a wanted set. */
  #claimed: string[] = [];
  #awaitsStrays = false;
  #askedForLaunches = false;
  readonly #told = new Map<string, string>();
  #peaks: Sample | undefined;

  constructor(line: Line, supervisor: Supervisor, outlook: Outlook, machine: Machine, log: Log) {
    this.#line = line;
    this.#supervisor = supervisor;
    this.#outlook = outlook;
    this.#machine = machine;
    this.#log = log;
    const stateOf = supervisor.logStateOf.bind(supervisor);
    this.reads = new LogReads(supervisor.logs, stateOf, (chunk, { container, stream, offset, waitMs }) => {
      line.send({ chunks: [chunk] });
      const to = chunk.offset + Buffer.byteLength(chunk.data, "base64");
      if (waitMs > 0 && chunk.state === "open") supervisor.driver.follow({ id: container, stream, from: offset, to });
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
    if (problem === undefined) this.#onTaken(answered);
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

  #onTaken({ holding, machine }: Heartbeat): void {
    this.#problems = 0;
    this.#described = machine ?? this.#described;
    if (holding !== undefined) this.#claimed = holding;
    this.#after(this.#heartbeatMs, () => this.#speak(true));
    if (this.#told.size > 0 || this.#askedForLaunches)
      this.#repeatTimer ??= setTimeout(() => this.#repeat(), REPEAT_MS);
    this.#speak(false);
  }

  #onRefused({ holding, usage }: Heartbeat, detail: string): void {
    // One refusal is routine, as during a deploy.
    if (this.#problems > 0) this.#log(`The server did not take a heartbeat: ${detail}`);
    this.#owesHolding ||= holding !== undefined;
    if (usage !== undefined) this.#peaks = mergePeaks(usage, this.#peaks ?? usage);
    this.#told.clear();
    this.#isPaused = true;
    this.#after(backoffMs(this.#problems++), () => {
      this.#isPaused = false;
      this.#speak(true);
    });
  }

  #repeat(): void {
    this.#repeatTimer = undefined;
    this.#told.clear();
    this.#askedForLaunches = false;
    this.#speak(false);
  }

  /** Sends what there is to say. If there is nothing, it sends only if a heartbeat is due. */
  #speak(isDue: boolean): void {
    this.#noteStrays();
    if (this.#inFlight !== undefined || this.#isPaused) return;
    const supervisor = this.#supervisor;
    const withHolding = this.#owesHolding || (supervisor.lacksLaunches && !this.#askedForLaunches);
    const untold = supervisor.news().filter((record) => this.#told.get(record.id) !== gistOf(record));
    const { fault } = supervisor.driver;
    const isFirst = this.#described === undefined;
    const withMachine = isFirst || fault !== this.#described?.fault;
    if (!isDue && !withHolding && !withMachine && untold.length === 0) return;

    // A container that has grown must leave the forecast as soon as the server hears of its new size.
    const needsSample = isDue || untold.some(({ update }) => update !== undefined);
    const usage = this.#peaks ?? (needsSample ? supervisor.driver.sample : undefined);
    const heartbeat: Heartbeat = {
      v: isFirst ? PROTOCOL_VERSION : undefined,
      seq: ++this.#seq,
      generation: supervisor.generation,
      holding: withHolding ? supervisor.holding() : undefined,
      machine: withMachine ? { ...this.#machine, fault } : undefined,
      usage,
      ...(usage && this.#outlook.take()),
    };
    if (untold.length > 0 || isFirst)
      heartbeat.containers = this.#tell(untold, LIMITS.requestBytes - sizeOf(heartbeat));
    this.#askedForLaunches ||= withHolding && supervisor.lacksLaunches;
    this.#owesHolding = false;
    this.#peaks = undefined;
    this.#inFlight = heartbeat;
    this.#after(Math.max(this.#heartbeatMs, LEAST_PATIENCE_MS), () => this.#line.hangUp("the server does not answer"));
    this.#line.send(heartbeat);
  }

  /** The server withholds the node's capacity from when it hears of a stray until it hears that none is left. */
  #noteStrays(): void {
    const { wanted, hasStrays } = this.#supervisor;
    if (wanted === undefined) return;
    if (this.#claimed.length > 0) {
      // A stray may have ended by itself before the set came that shows it was one.
      const listed = listedIn(wanted);
      this.#awaitsStrays ||= this.#claimed.some((id) => !listed.has(id));
      this.#claimed = [];
    }
    this.#owesHolding ||= this.#awaitsStrays && !hasStrays;
    this.#awaitsStrays = hasStrays;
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
