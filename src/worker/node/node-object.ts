/**
 * The object that stands for one machine. It answers the agent's heartbeats, notices its silence, and passes on only
 * what the coordinator needs to know.
 *
 * It calls the coordinator only in the synchronous start of an agent's message or of an alarm. A call made while it
 * serves the coordinator, or after an `await`, would inherit that call's depth, and two objects that call each other
 * in turn soon pass the platform's limit.
 */
import { DurableObject } from "cloudflare:workers";
import {
  heartbeatMs,
  type Mailbox,
  needsCoordinator,
  type Presence,
  UNHEARD,
  uncollected,
  withLiveness,
} from "../../core/node/liveness.ts";
import type { Delivery, Liveness, Report } from "../../core/node/messages.ts";
import { CLOSE, PROTOCOL_VERSION } from "../../protocol/agent-protocol.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRefusal, type Refusal, refuse, toProblem } from "../../protocol/problems.ts";
import { Heartbeat, type LogChunk, type LogRead, type Orders, type WantedSet } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { type Env, type NodeCalls, SPEAKER_HEADER, type Speaker } from "../env.ts";
import { readJson, TOO_LARGE } from "../read-json.ts";
import { type Contact, containerUsage, nextContact } from "./contact.ts";
import { LogReads } from "./log-reads.ts";

const FORMAT = 1;
const KEY = "node";
const REPORT_RETRY_MS = 5000;
const READ_TIMEOUT_MS = 5000;
/** Closes the socket of an agent that fell silent, so that it gives a full account of itself when it comes back. */
const CLOSE_SILENT = 4008;

interface Stored {
  readonly format: number;
  readonly cluster: string;
  readonly node: string;
  readonly presence: Presence;
  /** Only for an agent that has no socket to keep these in. */
  readonly http?: { readonly contact: Contact; readonly mailbox?: Mailbox };
}

/** `null` on a socket that no longer speaks for the node. */
type Attachment = { readonly speaker: Speaker; readonly contact: Contact } | null;

export class NodeObject extends DurableObject<Env> implements NodeCalls {
  #stored = this.ctx.storage.kv.get<Stored>(KEY);
  readonly #reads = new LogReads();

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    if ((this.#stored?.format ?? FORMAT) > FORMAT)
      throw new Error("this node is stored in a format newer than this Heddle");
  }

  override fetch(request: Request): Response {
    const speaker: Speaker = JSON.parse(request.headers.get(SPEAKER_HEADER) ?? "");
    this.#hangUp(CLOSE.fenced, "a newer connection speaks for this node");
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    server.serializeAttachment({ speaker, contact: { heardAt: Date.now() } } satisfies Attachment);
    return new Response(null, { status: 101, webSocket: client });
  }

  override async webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    const attachment: Attachment = socket.deserializeAttachment();
    if (attachment === null) return;
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const read = text.length > LIMITS.requestBytes ? TOO_LARGE : readJson(Heartbeat, text);
    if (isRefusal(read)) return this.#send(socket, { problem: toProblem(read) });

    const { seq, usage } = read.value;
    const { token, ...speaker } = attachment.speaker;
    const isAnswered = seq !== undefined;
    const contact = nextContact(attachment.contact, Date.now(), usage);
    socket.serializeAttachment({ speaker: isAnswered ? speaker : attachment.speaker, contact } satisfies Attachment);
    const wanted = await this.#hear(speaker, read.value, undefined);
    if (isRefusal(wanted)) this.#send(socket, { seq, token, problem: toProblem(wanted) });
    else if (isAnswered || wanted !== undefined) this.#send(socket, { seq, token, wanted });
  }

  override webSocketClose(socket: WebSocket): void {
    if (socket.deserializeAttachment() === null) return;
    this.#hangUp(1000, "closed");
    this.#checkSilence();
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket);
  }

  async heartbeat(speaker: Speaker, heartbeat: Heartbeat): Promise<Orders | Refusal> {
    if (this.#socket !== undefined) this.#hangUp(CLOSE.fenced, "this node now sends its heartbeats over HTTP");
    const { contact, mailbox } = this.#stored?.http ?? {};
    const wanted = await this.#hear(speaker, heartbeat, {
      contact: nextContact(contact, Date.now(), heartbeat.usage),
      mailbox,
    });
    if (isRefusal(wanted)) return wanted;
    if (wanted !== undefined) this.#keep(wanted, true);
    return this.#orders({ seq: heartbeat.seq, token: speaker.token, wanted, reads: this.#reads.takeUnsent() });
  }

  deliver({ wanted, unreachableAfterMs }: Delivery): Liveness {
    this.#adoptPolicy(unreachableAfterMs);
    this.#checkSilence();
    const socket = this.#socket;
    // With neither socket nor mailbox the set is dropped: an agent that connects asks for it.
    if (socket === undefined) this.#keep(wanted, false);
    else this.#send(socket, { wanted });
    const { epoch, alive } = this.#presence;
    return { epoch, alive };
  }

  async dismiss(): Promise<void> {
    this.#hangUp(CLOSE.removed, "this node was removed");
    this.#stored = undefined;
    await Promise.all([this.ctx.storage.deleteAlarm(), this.ctx.storage.deleteAll()]);
  }

  usage(container?: string): { usage?: Usage; heardAt?: number } {
    const contact = this.#presence.alive ? this.#contact : undefined;
    if (contact === undefined) return {};
    return container === undefined
      ? { usage: contact.machine, heardAt: contact.heardAt }
      : { usage: containerUsage(contact, container) };
  }

  async readLog(read: Omit<LogRead, "id">): Promise<LogChunk | undefined> {
    const socket = this.#socket;
    if (socket === undefined) {
      // The read goes out with one heartbeat's reply, and the answer comes with the next heartbeat.
      const isPolling = this.#presence.alive && this.#stored?.http !== undefined;
      return isPolling ? this.#reads.open(read, 2 * heartbeatMs(this.#presence) + READ_TIMEOUT_MS) : undefined;
    }
    const answer = this.#reads.open(read, read.waitMs + READ_TIMEOUT_MS);
    this.#send(socket, { reads: this.#reads.takeUnsent() });
    return answer;
  }

  /** Heartbeats move a timestamp and never the alarm. When it goes off, it finds out whether there were any. */
  override async alarm(): Promise<void> {
    this.#checkSilence();
    if (this.#presence.alive) return this.#watch();
    if (this.#presence.told) return;
    void this.ctx.storage.setAlarm(Date.now() + REPORT_RETRY_MS);
    await this.#report({});
  }

  get #presence(): Presence {
    return this.#stored?.presence ?? UNHEARD;
  }

  get #socket(): WebSocket | undefined {
    return this.ctx
      .getWebSockets()
      .find((socket) => socket.readyState === WebSocket.OPEN && socket.deserializeAttachment() !== null);
  }

  get #contact(): Contact | undefined {
    const attachment: Attachment | undefined = this.#socket?.deserializeAttachment();
    return attachment?.contact ?? this.#stored?.http?.contact;
  }

  /** The agent has spoken. Gives the wanted set that it should be sent, if any. */
  async #hear(
    { cluster, node }: Speaker,
    heartbeat: Heartbeat,
    http: Stored["http"],
  ): Promise<WantedSet | Refusal | undefined> {
    const wasAlive = this.#presence.alive;
    const presence = withLiveness(this.#presence, true);
    if (!wasAlive || http !== this.#stored?.http) this.#save({ format: FORMAT, cluster, node, presence, http });
    if (!wasAlive) this.#watch();
    this.#reads.answer(heartbeat.chunks);
    const waiting = uncollected(http?.mailbox, heartbeat);
    if (!needsCoordinator(presence, heartbeat, waiting)) return waiting;
    const { holding, machine, containers } = heartbeat;
    return this.#report({ holding, machine, containers, resend: http !== undefined || !presence.told });
  }

  async #report(news: Omit<Report, keyof Liveness>): Promise<WantedSet | Refusal | undefined> {
    const { epoch, alive } = this.#presence;
    const { cluster = "", node = "" } = this.#stored ?? {};
    let reply: Delivery | Refusal | undefined;
    try {
      reply = await this.env.COORDINATOR.getByName(cluster).report(node, { epoch, alive, ...news });
    } catch (error) {
      console.warn(`a report from node ${node} failed:`, error);
      return refuse("unavailable", "the coordinator did not answer; send this heartbeat again");
    }
    if (isRefusal(reply)) {
      await this.dismiss();
      return reply;
    }
    if (this.#presence.epoch === epoch && !this.#presence.told) this.#setPresence({ ...this.#presence, told: true });
    if (reply !== undefined) this.#adoptPolicy(reply.unreachableAfterMs);
    return reply?.wanted;
  }

  /** A close event may never come, so this is also asked on every delivery and alarm. */
  #checkSilence(): void {
    if (!this.#presence.alive || Date.now() < this.#silentAt) return;
    this.#hangUp(CLOSE_SILENT, "no heartbeat came in time");
    this.#setPresence(withLiveness(this.#presence, false));
    this.#watch();
  }

  get #silentAt(): number {
    return (this.#contact?.heardAt ?? -Infinity) + this.#presence.unreachableAfterMs;
  }

  #watch(): void {
    void this.ctx.storage.setAlarm(Math.max(this.#presence.alive ? this.#silentAt : 0, Date.now() + 1));
  }

  /** The agent was keeping the old rhythm, so its time under the new one starts now. */
  #adoptPolicy(unreachableAfterMs: number): void {
    if (this.#stored === undefined || unreachableAfterMs === this.#presence.unreachableAfterMs) return;
    const restart = (contact: Contact): Contact => nextContact(contact, Date.now(), undefined);
    const { http } = this.#stored;
    const attachment: Attachment | undefined = this.#socket?.deserializeAttachment();
    if (attachment) this.#socket?.serializeAttachment({ ...attachment, contact: restart(attachment.contact) });
    this.#save({
      ...this.#stored,
      presence: { ...this.#presence, unreachableAfterMs },
      http: http && { ...http, contact: restart(http.contact) },
    });
    this.#watch();
  }

  /** Puts the set in the mailbox of an agent that polls, unless a newer one is there. */
  #keep(wanted: WantedSet, collected: boolean): void {
    const http = this.#stored?.http;
    if (this.#stored === undefined || http === undefined) return;
    const kept = http.mailbox?.wanted.generation ?? -1;
    if (wanted.generation < kept || (wanted.generation === kept && !collected)) return;
    this.#save({ ...this.#stored, http: { ...http, mailbox: { wanted: { ...wanted, launches: [] }, collected } } });
  }

  #setPresence(presence: Presence): void {
    if (this.#stored !== undefined) this.#save({ ...this.#stored, presence });
  }

  #save(stored: Stored): void {
    this.#stored = stored;
    this.ctx.storage.kv.put(KEY, stored);
  }

  #orders(fields: Omit<Orders, "v" | "now" | "heartbeatMs">): Orders {
    return { v: PROTOCOL_VERSION, now: Date.now(), heartbeatMs: heartbeatMs(this.#presence), ...fields };
  }

  #send(socket: WebSocket, fields: Omit<Orders, "v" | "now" | "heartbeatMs">): void {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(this.#orders(fields)));
  }

  #hangUp(code: number, reason: string): void {
    for (const socket of this.ctx.getWebSockets()) {
      if (socket.deserializeAttachment() === null) continue;
      socket.serializeAttachment(null);
      socket.close(code, reason);
    }
    this.#reads.abandon();
  }
}
