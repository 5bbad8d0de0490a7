/** The home of one Durable Object: its storage, alarm and sockets, and whichever instance is running there. */
import { run } from "../run.ts";
import type { Network, Server } from "./network.ts";
import { type Link, type ServerSide, SocketState } from "./sockets.ts";
import { Storage } from "./storage.ts";
import { callOff, Party, type Plan } from "./timeline.ts";

/** Each instance runs on another of the platform's machines, whose clock is off by up to this much. */
export const PLATFORM_SKEW_MS = 200;
const ALARM_RETRY_MS = 2000;

export type Instance = Record<string, (...values: unknown[]) => unknown>;

interface Life {
  readonly party: Party;
  instance?: Instance;
  /** Present while its input is blocked. */
  blocked?: Promise<unknown>;
  /** How to fail each call that it has not answered. */
  readonly open: Set<() => void>;
  /** What waits for its writes to be committed. */
  readonly outbox: (() => void)[];
}

export class ObjectHost implements Server, ServerSide {
  readonly site: string;
  readonly network: Network;
  readonly storage = new Storage(() => this.#planCommit());
  /** The platform has forgotten its alarm, though that is still set. */
  hasDroppedAlarm = false;
  #outages = 0;
  readonly #create: (state: unknown) => Instance;
  #life: Life | undefined;
  #sockets: Link[] = [];
  #alarm: Storage["ringing"];
  #ringing: Plan | undefined;

  constructor(site: string, network: Network, create: (state: unknown) => Instance) {
    this.site = site;
    this.network = network;
    this.#create = create;
  }

  /** Only within a call that it has admitted. */
  get instance(): Instance {
    return this.#life?.instance as Instance;
  }

  /** Nothing keeps it in memory, so it costs nothing. */
  get isIdle(): boolean {
    const life = this.#life;
    return life === undefined || (life.party.engagements + life.open.size === 0 && !this.storage.isDirty);
  }

  admit(serve: (done: () => void) => void, onLost: () => void): void {
    if (this.#life !== undefined && this.isIdle && run.strikes("object evicted", this.site)) this.#end();
    const life = this.#life ?? (this.#outages === 0 ? this.#wake() : undefined);
    if (life === undefined) {
      onLost();
      return;
    }
    const done = (): void => void life.open.delete(onLostOnce);
    const onLostOnce = (): void => onLost();
    run.time.party = life.party;
    life.open.add(onLostOnce);
    if (life.blocked === undefined) serve(done);
    else void life.blocked.then(() => serve(done));
  }

  onMessage(socket: Link, text: string): void {
    this.#handle(() => this.instance.webSocketMessage(socket, text));
  }

  onClose(socket: Link, code: number): void {
    this.#handle(() => this.instance.webSocketClose(socket, code));
  }

  /** Its uncommitted writes, its calls and its sockets go with it. */
  crash(): void {
    const open = this.#life?.open ?? [];
    this.#end();
    this.storage.rollBack();
    for (const onLost of open) onLost();
    for (const socket of this.#sockets.splice(0)) socket.drop();
  }

  /** It neither serves calls nor wakes for its alarm. Gives the way to bring it back. */
  takeDown(): () => void {
    this.#outages += 1;
    this.crash();
    return () => {
      this.#outages -= 1;
    };
  }

  /** Nothing if its constructor throws. */
  #wake(): Life | undefined {
    try {
      return this.#begin();
    } catch (error) {
      console.error(error);
      this.crash();
      return undefined;
    }
  }

  #begin(): Life {
    const party = new Party(this.site, run.chance.between(-PLATFORM_SKEW_MS, PLATFORM_SKEW_MS));
    const life: Life = { party, open: new Set(), outbox: [] };
    party.gate = (leave) => (this.storage.isDirty ? void life.outbox.push(leave) : leave());
    this.#life = life;
    run.time.party = party;
    life.instance = this.#create({
      storage: this.storage,
      waitUntil: () => undefined,
      blockConcurrencyWhile: (work: () => Promise<unknown>) => {
        life.blocked = work().finally(() => {
          life.blocked = undefined;
        });
        return life.blocked;
      },
      acceptWebSocket: (socket: Link) => {
        socket.server = this;
        this.#sockets = [...this.#sockets.filter(({ readyState }) => readyState === SocketState.OPEN), socket];
      },
      getWebSockets: () => [...this.#sockets],
    });
    return life;
  }

  #end(): void {
    if (this.#life !== undefined) this.#life.party.isAlive = false;
    this.#life = undefined;
  }

  /** An event that has no caller. It counts as handled once its writes are committed. */
  #handle(handler: () => unknown, onLost: () => void = () => undefined): void {
    this.admit(async (done) => {
      const { party } = run.time;
      try {
        await handler();
      } catch (error) {
        console.error(error);
      }
      party.gate(done);
    }, onLost);
  }

  #planCommit(): void {
    const life = this.#life as Life;
    const delayMs = run.strikes("commit delayed", this.site) ? run.chance.span(5, 3000) : run.chance.between(0, 3);
    run.time.after(delayMs, life.party, () => {
      if (run.strikes("crash before commit", this.site)) {
        this.crash();
        return;
      }
      this.storage.commit();
      this.#planAlarm();
      if (run.strikes("crash after commit", this.site)) {
        this.crash();
        return;
      }
      for (const leave of life.outbox.splice(0)) leave();
    });
  }

  #planAlarm(): void {
    const { alarm } = this.storage.durable;
    if (alarm === this.#alarm) return;
    callOff(this.#ringing);
    this.#alarm = alarm;
    this.hasDroppedAlarm = alarm !== undefined && run.strikes("alarm dropped", this.site);
    if (alarm === undefined || this.hasDroppedAlarm) return;
    const lateMs = run.strikes("alarm late", this.site) ? run.chance.span(10, 60_000) : 0;
    this.#ringAfter(Math.max(alarm.at - run.time.now - (this.#life?.party.skewMs ?? 0), 0) + lateMs);
  }

  #ringAfter(delayMs: number): void {
    const { time, chance } = run;
    const alarm = this.#alarm;
    const handler = async (): Promise<void> => {
      run.note(() => "alarm");
      this.storage.ringing = alarm;
      await this.instance.alarm();
      if ((await this.storage.getAlarm()) === null) await this.storage.deleteAlarm();
    };
    this.#ringing = time.after(delayMs, time.nature, () => {
      this.#handle(handler, () => {
        if (this.#alarm === alarm) this.#ringAfter(ALARM_RETRY_MS);
      });
      if (run.strikes("alarm repeated", this.site))
        time.after(chance.span(1, 10_000), time.nature, () => this.#handle(() => this.instance.alarm()));
    });
  }
}
