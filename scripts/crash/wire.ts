import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const LOOPBACK = "127.0.0.1";

/** Which way bytes are being lost. Losing only replies makes the server act on calls that their senders repeat. */
export type Loss = "requests" | "replies" | "both";

/** One party's network path to the server: a TCP proxy on loopback that can lose bytes and be cut. */
export class Wire {
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  readonly #serverPort: () => number;
  #loss: Loss | undefined;

  constructor(serverPort: () => number) {
    this.#serverPort = serverPort;
  }

  get isCarrying(): boolean {
    return this.#sockets.size > 0;
  }

  /** Gives its URL. */
  async listen(): Promise<string> {
    await once(this.#server.listen(0, LOOPBACK), "listening");
    return `http://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Neither end is told, until `cut`. */
  lose(loss: Loss): void {
    this.#loss = loss;
  }

  /** Ends every connection without a goodbye. New ones work. */
  cut(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#loss = undefined;
  }

  close(): void {
    this.#server.close();
    this.cut();
  }

  #accept(near: Socket): void {
    const far = connect({ host: LOOPBACK, port: this.#serverPort(), noDelay: true });
    this.#forward(near, far, "requests");
    this.#forward(far, near, "replies");
  }

  #forward(from: Socket, to: Socket, way: Loss): void {
    this.#sockets.add(from);
    from.on("error", () => undefined);
    from.on("data", (bytes) => {
      if (this.#loss !== way && this.#loss !== "both") to.write(bytes);
    });
    from.on("close", () => {
      this.#sockets.delete(from);
      to.end();
    });
  }
}
