/**
 * The object that stands for one machine. It answers the agent's heartbeats, notices its silence, and passes on only
 * what the coordinator needs to know.
 *
 * It calls the coordinator only in the synchronous start of an agent's message or of an alarm. A call made while it
 * serves the coordinator, or after an `await`, would inherit that call's depth, and two objects that call each other
 * in turn soon pass the platform's limit.
 */
import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import {
  heartbeatMs,
  inNextEpoch,
  isOverdue,
  type Mailbox,
  needsCoordinator,
  type Presence,
  UNHEARD,
  uncollected,
  withLiveness,
  withPolicy,
} from "../../core/node/liveness.ts";
import type { Delivery, Liveness, Report } from "../../core/node/messages.ts";
import { gistOf, relayForecast } from "../../core/node/relay.ts";
import { CLOSE, PROTOCOL_VERSION } from "../../protocol/agent-protocol.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isRefusal, type Refusal, refuse, TOO_LARGE, toProblem } from "../../protocol/problems.ts";
import { Heartbeat, type LogChunk, type LogRead, type Orders, type WantedSet } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { type Env, type Measured, type NodeCalls, SPEAKER_HEADER, type Speaker } from "../env.ts";
import { checkFormat } from "../formats.ts";
import { logSetback } from "../log.ts";
import { readJson } from "../read-json.ts";
import type { Contact } from "./contact.ts";
import { usageIn } from "./frames.ts";
import { UsageHistory } from "./history.ts";
import { LogReads } from "./log-reads.ts";
import {
  type Attachment,
  accept,
  attach,
  attachmentOf,
  closeSocket,
  newcomerOf,
  openSocket,
  sendOrders,
} from "./sockets.ts";

/** The platform allows code to be generated only while a Worker starts. */
const COMPILED_HEARTBEAT = z.compile(Heartbeat);

const FORMAT = 1;
const KEY = "node";
const FIRST_EPOCH = UNHEARD.epoch + 1;
const REPORT_RETRY_MS = 5000;
const READ_TIMEOUT_MS = 5000;
/** Closes the socket of an agent that fell silent, so that it gives a full account of itself when it comes back. */
const CLOSE_SILENT = 4008;

interface Stored {
  readonly format: number;
  readonly cluster: string;
  readonly node: string;
  readonly presence: Presence;
  /** Of its last message, once it has fallen silent. */
  readonly silentSince?: number;
  /** Only for an agent that has no socket to keep these in. */
  readonly http?: { readonly contact: Contact; readonly mailbox?: Mailbox };
}

export class NodeObject extends DurableObject<Env> implements NodeCalls {
  #stored = this.ctx.storage.kv.get<Stored>(KEY);
  readonly #reads = new LogReads();
  readonly #history = new UsageHistory(this.ctx.storage.kv);

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    checkFormat("node", this.#stored?.format ?? FORMAT, FORMAT);
  }

  override fetch(request: Request): Response {
    const speaker: Speaker = JSON.parse(request.headers.get(SPEAKER_HEADER) ?? "");
    return new Response(null, { status: 101, webSocket: accept(this.ctx, speaker) });
  }

  override async webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): Promise<void> {
    const attachment = attachmentOf(socket) ?? this.#handOver(socket);
    if (attachment === undefined) return;
    const text = typeof message === "string" ? message : new TextDecoder().decode(message);
    const read = text.length > LIMITS.requestBytes ? TOO_LARGE : readJson(COMPILED_HEARTBEAT, text);
    if (isRefusal(read)) return this.#send(socket, { problem: toProblem(read) });

    const { seq } = read.value;
    const { token, ...speaker } = attachment.speaker;
    const isAnswered = seq !== undefined;
    const wanted = await this.#hear(isAnswered ? speaker : attachment.speaker, read.value, attachment.contact, socket);
    if (isRefusal(wanted)) this.#send(socket, { seq, token, problem: toProblem(wanted) });
    else if (isAnswered || wanted !== undefined) this.#send(socket, { seq, token, wanted });
  }

  override webSocketClose(socket: WebSocket): void {
    if (attachmentOf(socket) === undefined) {
      closeSocket(socket, 1000, "closed");
      return;
    }
    const heardAt = attachmentOf(socket)?.contact.heardAt;
    this.#hangUp(1000, "closed");
    this.#checkSilence(heardAt);
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket);
  }

  async heartbeat(speaker: Speaker, heartbeat: Heartbeat): Promise<Orders | Refusal> {
    if (this.#socket !== undefined) this.#hangUp(CLOSE.fenced, "this node now sends its heartbeats over HTTP");
    const wanted = await this.#hear(speaker, heartbeat, this.#stored?.http?.contact, undefined);
    if (isRefusal(wanted)) return wanted;
    if (wanted !== undefined) this.#keep(wanted, true);
    return this.#orders({ seq: heartbeat.seq, token: speaker.token, wanted, reads: this.#reads.takeUnsent() });
  }

  deliver(delivery: Delivery): Liveness {
    const { wanted } = delivery;
    this.#adoptPolicy(delivery);
    this.#checkSilence();
    const socket = this.#socket;
    // With neither socket nor mailbox the set is dropped: an agent that connects asks for it.
    if (socket === undefined) this.#keep(wanted, false);
    else this.#send(socket, { wanted });
    const { epoch, alive } = this.#presence;
    return { epoch, alive };
  }

  async dismiss(): Promise<void> {
    for (const socket of this.ctx.getWebSockets()) closeSocket(socket, CLOSE.removed, "this node was removed");
    this.#reads.abandon();
    this.#stored = undefined;
    await Promise.all([this.ctx.storage.deleteAlarm(), this.ctx.storage.deleteAll()]);
  }

  usage(container?: string, since = 0): Measured {
    const contact = this.#contact;
    const history = this.#history.read(contact, container, since, Date.now());
    if (contact === undefined || !this.#presence.alive)
      return { heardAt: container ? undefined : this.#stored?.silentSince, history };
    return { usage: usageIn(contact, container), heardAt: container ? undefined : contact.heardAt, history };
  }

  async readLog(read: Omit<LogRead, "id">, tenant: string): Promise<LogChunk | Refusal | undefined> {
    const socket = this.#socket;
    const timeoutMs = read.waitMs + READ_TIMEOUT_MS;
    if (socket === undefined) {
      // The read goes out with one heartbeat's reply, and the answer comes with the next heartbeat.
      const isPolling = this.#presence.alive && this.#stored?.http !== undefined;
      return isPolling ? this.#reads.open(read, tenant, timeoutMs + 2 * heartbeatMs(this.#presence)) : undefined;
    }
    const answer = this.#reads.open(read, tenant, timeoutMs);
    if (!isRefusal(answer)) this.#send(socket, { reads: this.#reads.takeUnsent() });
    return answer;
  }

  /** Heartbeats move a timestamp and never the alarm, which is set only while one is overdue or the coordinator is owed word. */
  lookIn(): Usage | undefined {
    const { alive, told } = this.#presence;
    const contact = this.#contact;
    if (!told || (alive && isOverdue(this.#presence, contact?.heardAt, Date.now()))) this.#watch();
    return contact?.machine;
  }

  override async alarm(): Promise<void> {
    this.#checkSilence();
    if (this.#presence.alive) this.lookIn();
    if (this.#presence.alive || this.#presence.told) return;
    void this.ctx.storage.setAlarm(Date.now() + REPORT_RETRY_MS);
    await this.#report({});
  }

  get #presence(): Presence {
    return this.#stored?.presence ?? UNHEARD;
  }

  get #socket(): WebSocket | undefined {
    return openSocket(this.ctx);
  }

  get #contact(): Contact | undefined {
    return attachmentOf(this.#socket)?.contact ?? this.#stored?.http?.contact;
  }

  /** A socket fences the one before it only with its first message, which a handshake that came too late never sends. */
  #handOver(socket: WebSocket): Attachment | undefined {
    const newcomer = newcomerOf(socket);
    if (newcomer === undefined) return undefined;
    this.#hangUp(CLOSE.fenced, "a newer connection speaks for this node");
    this.#history.flush(this.#stored?.http?.contact);
    // A report from the earlier socket may still be on its way, with an outdated account of the machine.
    if (this.#presence.alive) this.#setPresence(inNextEpoch(this.#presence));
    const attachment = { speaker: newcomer.speaker, contact: { heardAt: Date.now() } };
    attach(socket, attachment);
    return attachment;
  }

  /** The agent has spoken, on this socket or else over HTTP. Gives the wanted set that it should be sent, if any. */
  async #hear(
    speaker: Speaker,
    heartbeat: Heartbeat,
    last: Contact | undefined,
    socket: WebSocket | undefined,
  ): Promise<WantedSet | Refusal | undefined> {
    const { cluster, node } = speaker;
    const wasAlive = this.#presence.alive;
    const presence = withLiveness(this.#presence, true);
    // The coordinator forgets the forecast of a node that falls silent.
    const { relay, report } = relayForecast((wasAlive && last?.relay) || {}, heartbeat.forecast, Date.now(), presence);
    const contact = { ...this.#history.record(last, Date.now(), heartbeat.usage), relay };
    const http = socket === undefined ? { ...this.#stored?.http, contact } : undefined;
    if (socket !== undefined) attach(socket, { speaker, contact });
    if (!wasAlive || http !== this.#stored?.http) this.#save({ format: FORMAT, cluster, node, presence, http });
    // If its node was removed, no patrol will come. Should this report fail, only an alarm would find that out.
    if (presence.epoch === FIRST_EPOCH && !wasAlive) this.#watch();
    this.#reads.answer(heartbeat.chunks);
    const waiting = uncollected(http?.mailbox, heartbeat);
    if (report === undefined && !needsCoordinator(presence, heartbeat, waiting)) return waiting;
    const { generation, holding, machine, containers, starved } = heartbeat;
    const resend = http !== undefined || !presence.told;
    const news = { generation, holding, machine, containers, starved, forecast: report, used: contact.machine, resend };
    const wanted = await this.#report(news);
    if (report !== undefined && !isRefusal(wanted) && this.#presence.epoch === presence.epoch)
      this.#amendContact(socket, (now) => ({ ...now, relay: { ...now.relay, acknowledged: gistOf(report) } }));
    return wanted;
  }

  async #report(news: Omit<Report, keyof Liveness>): Promise<WantedSet | Refusal | undefined> {
    const { epoch, alive } = this.#presence;
    const { cluster = "", node = "" } = this.#stored ?? {};
    let reply: Delivery | Refusal | undefined;
    try {
      reply = await this.env.COORDINATOR.getByName(cluster).report(node, { epoch, alive, ...news });
    } catch (error) {
      logSetback("report.failed", { cluster, nodeId: node }, error);
      return refuse("unavailable", "the coordinator did not answer; send this heartbeat again");
    }
    if (isRefusal(reply)) {
      await this.dismiss();
      return reply;
    }
    if (this.#presence.epoch === epoch && !this.#presence.told) {
      this.#setPresence({ ...this.#presence, told: true });
      if (epoch === FIRST_EPOCH) void this.ctx.storage.deleteAlarm();
    }
    if (reply !== undefined) this.#adoptPolicy(reply);
    return reply?.wanted;
  }

  /** A close event may never come, so this is also asked on every delivery and alarm. */
  #checkSilence(heardAt = this.#contact?.heardAt): void {
    if (!this.#presence.alive || Date.now() < this.#silentAt) return;
    this.#hangUp(CLOSE_SILENT, "no heartbeat came in time");
    if (this.#stored)
      this.#save({ ...this.#stored, presence: withLiveness(this.#presence, false), silentSince: heardAt });
    this.#watch();
  }

  get #silentAt(): number {
    return (this.#contact?.heardAt ?? -Infinity) + this.#presence.unreachableAfterMs;
  }

  #watch(): void {
    void this.ctx.storage.setAlarm(Math.max(this.#presence.alive ? this.#silentAt : 0, Date.now() + 1));
  }

  #adoptPolicy({ unreachableAfterMs, deadBand }: Delivery): void {
    const presence = withPolicy(this.#presence, { unreachableAfterMs, deadBand });
    if (this.#stored === undefined || presence === this.#presence) return;
    const isNewRhythm = unreachableAfterMs !== this.#presence.unreachableAfterMs;
    this.#setPresence(presence);
    if (!isNewRhythm) return;
    // The agent was keeping the old one, so its time under the new one starts now.
    this.#amendContact(this.#socket, (contact) => ({ ...contact, heardAt: Date.now() }));
  }

  /** That of the socket, or without one, that of an agent that polls. */
  #amendContact(socket: WebSocket | undefined, amend: (contact: Contact) => Contact): void {
    const attachment = attachmentOf(socket);
    const http = this.#stored?.http;
    if (socket && attachment) attach(socket, { ...attachment, contact: amend(attachment.contact) });
    else if (!socket && this.#stored && http)
      this.#save({ ...this.#stored, http: { ...http, contact: amend(http.contact) } });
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
    sendOrders(socket, this.#orders(fields));
  }

  #hangUp(code: number, reason: string): void {
    for (const socket of this.ctx.getWebSockets())
      if (attachmentOf(socket) !== undefined) this.#history.flush(closeSocket(socket, code, reason));
    this.#reads.abandon();
  }
}
