import type { IncomingMessage } from "node:http";
import type { Transport } from "./transport.ts";

/**
 * A transport on Node's own HTTP client and its kept-alive connections. A call costs about a third of what it does
 * through `fetch`. The module is looked up at the call, so that the SDK still loads in a browser.
 *
 * @example
 * const heddle = new Heddle({ url, token, transport: nodeTransport });
 */
export const nodeTransport: Transport = ({ url, body, timeoutMs, ...options }) =>
  new Promise((resolve, reject) => {
    const http = url.startsWith("https:")
      ? process.getBuiltinModule("node:https")
      : process.getBuiltinModule("node:http");
    const request = http.request(url, { ...options, timeout: timeoutMs }, (response) =>
      resolve({
        status: response.statusCode ?? 0,
        header: (name) => response.headers[name.toLowerCase()]?.toString(),
        text: () => readText(response),
        chunks: () => response,
      }),
    );
    request.on("timeout", () => request.destroy(new Error(`no answer in ${timeoutMs / 1000} s`)));
    request.on("error", reject).end(body);
  });

function readText(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
    response.on("error", reject);
  });
}
