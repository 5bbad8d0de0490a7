/** The agent's end of its connection. On a machine that polls, each message is an HTTP heartbeat. */
import { EventEmitter } from "node:events";
import { CLOSE } from "../../../src/protocol/agent-protocol.ts";
import type { SimulatedResponse } from "../platform/http.ts";
import type { Link } from "../platform/sockets.ts";
import { run } from "../run.ts";
import { thisMachine, world } from "../world.ts";

export class WebSocket extends EventEmitter {
  readonly #machine = thisMachine();
  readonly #url: string;
  readonly #headers: Record<string, string>;
  readonly #handshakeTimer: NodeJS.Timeout;
  #link: Link | undefined;
  #isOver = false;
  #inFlight: { seq: string | undefined; sentAt: number } | undefined;

  constructor(
    url: string,
    { headers, handshakeTimeout }: { headers: Record<string, string>; handshakeTimeout: number },
  ) {
    super();
    this.#url = url;
    this.#headers = headers;
    this.#machine.socket = this;
    if (this.#machine.polls) {
      this.#handshakeTimer = setTimeout(() => this.#tell("open"));
      return;
    }
    this.#handshakeTimer = setTimeout(() => this.#tell("error", new Error("handshake timed out")), handshakeTimeout);
    world.deployment.fetch(url, { headers: { ...headers, Upgrade: "websocket" } }).then(
      (response) => this.#onHandshake(response),
      (error) => this.#tell("error", error),
    );
  }

  send(body: string): void {
    if (this.#isOver || !run.time.party.isAlive) return;
    this.#inFlight = { seq: seqOf(body), sentAt: run.time.now };
    if (this.#link !== undefined) {
      this.#link.sendUp(body);
      return;
    }
    run.count("HTTP heartbeat");
    const url = this.#url.replace(/socket$/, "heartbeat");
    world.deployment.fetch(url, { method: "POST", headers: this.#headers, body }).then(
      ({ status, body }) => {
        if (status === 200) this.#onMessage(body ?? "");
        else this.#tell("close", status === 410 ? CLOSE.removed : 1006);
      },
      (error) => this.#tell("error", error),
    );
  }

  terminate(): void {
    clearTimeout(this.#handshakeTimer);
    if (!this.#isOver) this.#link?.abandon();
    this.#isOver = true;
  }

  #onHandshake({ status, body, webSocket }: SimulatedResponse): void {
    clearTimeout(this.#handshakeTimer);
    if (webSocket === undefined) {
      const response = Object.assign(inOnePiece(body ?? ""), { statusCode: status });
      this.#tell("unexpected-response", undefined, response);
      return;
    }
    this.#link = webSocket;
    webSocket.connect({
      party: run.time.party,
      onMessage: (text) => this.#onMessage(text),
      onClose: (code) => this.#tell("close", code),
    });
    if (this.#isOver) webSocket.abandon();
    else this.#tell("open");
  }

  #onMessage(text: string): void {
    const { seq, sentAt = 0 } = this.#inFlight ?? {};
    if (!this.#isOver && seq === seqOf(text) && !text.includes('"problem"')) this.#machine.heardAt = sentAt;
    this.#tell("message", text);
  }

  #tell(event: string, ...values: unknown[]): void {
    if (!this.#isOver) this.emit(event, ...values);
  }
}

function seqOf(text: string): string | undefined {
  return /"seq":(\d+)/.exec(text)?.[1];
}

async function* inOnePiece(text: string): AsyncGenerator<string> {
  yield text;
}
