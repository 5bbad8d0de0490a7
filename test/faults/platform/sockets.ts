/** A WebSocket between an agent and a node's object. Its messages keep their order, and after one is lost all are. */
import { brief, run } from "../run.ts";
import type { Network } from "./network.ts";
import { copy } from "./storage.ts";
import type { Party } from "./timeline.ts";

export const SocketState = { OPEN: 1, CLOSED: 3 } as const;

/** What a side sees when the connection ends with no close frame. */
const BROKEN = 1006;

export interface ClientSide {
  readonly party: Party;
  onMessage(text: string): void;
  onClose(code: number): void;
}

export interface ServerSide {
  readonly site: string;
  readonly network: Network;
  onMessage(socket: Link, text: string): void;
  onClose(socket: Link, code: number): void;
}

/** Its methods up to `close` are the object's end of it. */
export class Link {
  readyState: number = SocketState.OPEN;
  server!: ServerSide;
  #client: ClientSide | undefined;
  #attachment: unknown = null;
  #isCut = false;
  /** What the object sent before its answer to the upgrade had arrived. */
  readonly #early: (() => void)[] = [];
  readonly #lastArrival = { up: 0, down: 0 };

  serializeAttachment(value: unknown): void {
    this.#attachment = copy(value);
  }

  deserializeAttachment(): unknown {
    return copy(this.#attachment);
  }

  send(text: string): void {
    if (this.readyState !== SocketState.OPEN) throw new TypeError("Can't call WebSocket send() after close().");
    run.time.party.gate(() => this.#sendDown(text, (client) => client.onMessage(text)));
  }

  close(code: number): void {
    this.readyState = SocketState.CLOSED;
    run.time.party.gate(() => this.#sendDown(`close ${code}`, (client) => client.onClose(code)));
  }

  connect(client: ClientSide): void {
    this.#client = client;
    for (const send of this.#early.splice(0)) send();
  }

  sendUp(text: string): void {
    this.#carry("up", text, run.time.nature, () => {
      if (this.readyState === SocketState.OPEN) this.server.onMessage(this, text);
    });
  }

  /** The agent has closed it, or died. */
  abandon(): void {
    this.#carry("up", "close", run.time.nature, () => this.#breakServerEnd());
  }

  /** The object has died, which takes its sockets with it and tells it nothing. */
  drop(): void {
    this.readyState = SocketState.CLOSED;
    this.#sendDown("reset", (client) => client.onClose(BROKEN));
  }

  /** Each side may be told, some time, or never. */
  cut(): void {
    const { time, chance } = run;
    const client = this.#client;
    this.#isCut = true;
    if (chance.odds(0.5)) time.after(chance.span(1, 30_000), time.nature, () => this.#breakServerEnd());
    if (client && chance.odds(0.5)) time.after(chance.span(1, 30_000), client.party, () => client.onClose(BROKEN));
  }

  #breakServerEnd(): void {
    if (this.readyState !== SocketState.OPEN) return;
    this.readyState = SocketState.CLOSED;
    this.server.onClose(this, BROKEN);
  }

  #sendDown(text: string, arrive: (client: ClientSide) => void): void {
    const client = this.#client;
    if (client === undefined) this.#early.push(() => this.#sendDown(text, arrive));
    else this.#carry("down", text, client.party, () => arrive(client));
  }

  #carry(way: "up" | "down", text: string, party: Party, arrive: () => void): void {
    const { time } = run;
    const { network, site } = this.server;
    const clientSite = this.#client?.party.site ?? site;
    if (this.#isCut) return;
    if (network.areParted(site, clientSite) || run.strikes("socket cut", clientSite)) {
      this.cut();
      return;
    }
    const what = `a message ${way === "up" ? "from" : "to"} ${clientSite}`;
    this.#lastArrival[way] = Math.max(this.#lastArrival[way], time.now + network.transitMs(what));
    for (let copies = run.strikes("socket message repeated", what) ? 2 : 1; copies > 0; copies--) {
      time.after(this.#lastArrival[way] - time.now, party, () => {
        run.note(() => `${what}: ${brief(text)}`);
        arrive();
      });
    }
  }
}

/** Both ends are one link. */
export class SocketPair {
  readonly 0 = new Link();
  readonly 1 = this[0];
}
