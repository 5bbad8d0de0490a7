/**
 * Preloaded into a command and the wrangler that it starts. `workers.dev` names lead to the mock's edge, without TLS,
 * and any other connection that would leave loopback is refused and written down.
 */
import { appendFileSync } from "node:fs";
import net from "node:net";
import tls from "node:tls";

const { MOCK_EDGE_PORT, MOCK_REFUSED_FILE = "" } = process.env;

function refuse(host: string | undefined): never {
  appendFileSync(MOCK_REFUSED_FILE, `${host}\n`);
  throw new Error(`A test tried to reach ${host}.`);
}

Object.assign(tls, {
  connect: ({ host }: tls.ConnectionOptions) =>
    host?.endsWith(".workers.dev") ? net.connect(Number(MOCK_EDGE_PORT), "127.0.0.1") : refuse(host),
});

const { connect } = net.Socket.prototype;
Object.assign(net.Socket.prototype, {
  connect(this: net.Socket, ...args: unknown[]) {
    const { host = "127.0.0.1" } = args.flat()[0] as net.TcpNetConnectOpts;
    return host === "127.0.0.1" ? Reflect.apply(connect, this, args) : refuse(host);
  },
});
