/** Calls to one cluster: addresses, the token, problems as errors, and retries. */
import { LIMITS } from "../protocol/limits.ts";
import { type Problem, TOO_LARGE, toProblem } from "../protocol/problems.ts";
import { backOff } from "./backoff.ts";
import { ConnectionError, HeddleError, isRefused } from "./errors.ts";
import { fetchTransport, type HttpReply, type HttpRequest, type Transport } from "./transport.ts";

export interface ConnectionOptions {
  /** Such as `https://heddle.example.com`. */
  url: string;
  token: string;
  /** `default` by default. */
  cluster?: string;
  transport?: Transport;
  /** How long a call is retried through an outage; an hour by default. */
  retryMs?: number;
  /** The same until the server has answered once, so that a wrong address shows soon; 5 s by default. */
  firstRetryMs?: number;
  /** Told when a server that has answered before stops answering, and with no error when it is back. */
  onOutage?: (error?: Error) => void;
}

export interface Call {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** Below the cluster, in parts, each of which is escaped. */
  path: string[];
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  /** How long the server may hold the call open. */
  waitMs?: number;
  signal?: AbortSignal;
}

/** The length of a long poll: under the idle limit of common proxies. */
export const POLL_MS = 25_000;
const ANSWER_MS = 30_000;
const FIRST_ANSWER_MS = 5000;

export class Connection {
  token: string;
  readonly #options: ConnectionOptions;
  readonly #base: string;
  #state: "untried" | "answering" | "down" = "untried";

  constructor(options: ConnectionOptions) {
    const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw new TypeError(`${JSON.stringify(options.url)} is not a server's URL: start it with https:// or http://`);
    }
    this.token = options.token.trim();
    if (!/^[ -~]+$/.test(this.token)) throw new TypeError("A token is one line of ASCII text, and this one is not");
    this.#options = options;
    const prefix = url.origin + url.pathname.replace(/\/$/, "");
    this.#base = `${prefix}/v1/clusters/${segment(options.cluster ?? "default")}`;
  }

  /** The same server, as someone else. */
  withToken(token: string): Connection {
    const connection = new Connection({ ...this.#options, token });
    connection.#state = this.#state;
    return connection;
  }

  json<T>(call: Call): Promise<T> {
    return this.send(call, async (reply) => JSON.parse(await reply.text()));
  }

  /** Makes something once, however often the call has to be repeated. */
  create<T>(path: string[], body: unknown, key: string = crypto.randomUUID()): Promise<T> {
    return this.json({ method: "POST", path, body, headers: { "Idempotency-Key": key } });
  }

  /** Repeats the call until `read` has a good reply. That is safe because the API makes every request so. */
  async send<T>(call: Call, read: (reply: HttpReply) => T | Promise<T>): Promise<T> {
    const request = this.#request(call);
    // A server hangs up on a body that it will not read, which would pass for an outage.
    if ((request.body?.length ?? 0) > LIMITS.requestBytes) throw new HeddleError(toProblem(TOO_LARGE));
    const { transport = fetchTransport, retryMs = 3_600_000, firstRetryMs = Math.min(5000, retryMs) } = this.#options;
    let failingSince: number | undefined;
    for (let failures = 0; ; failures++) {
      const sentAt = Date.now();
      let reply: HttpReply | undefined;
      try {
        request.headers.Authorization = `Bearer ${this.token}`;
        request.timeoutMs = (call.waitMs ?? 0) + (this.#state === "untried" ? FIRST_ANSWER_MS : ANSWER_MS);
        reply = await transport(request);
        if (reply.status >= 300) throw await refusal(reply, this.#options.url);
        const result = await read(reply);
        this.#answered();
        return result;
      } catch (cause) {
        call.signal?.throwIfAborted();
        if (cause instanceof ConnectionError) throw cause;
        const isTooFast = isRefused(cause, "rate-limited");
        if (cause instanceof HeddleError && cause.code !== "unavailable") {
          this.#answered();
          if (!isTooFast) throw cause;
        }
        const error = cause instanceof HeddleError ? cause : unreachable(this.#options.url, cause);
        failingSince ??= Math.min(Date.now(), sentAt + (call.waitMs ?? 0));
        if (Date.now() - failingSince >= (this.#state === "untried" ? firstRetryMs : retryMs)) throw error;
        // One failure is no outage: a kept-alive connection may simply have been closed.
        if (failures > 0 && !isTooFast) this.#failed(error);
        await backOff(failures, call.signal, 1000 * (Number(reply?.header("Retry-After")) || 0));
      }
    }
  }

  #request({ method, path, query = {}, body, headers, signal }: Call): HttpRequest {
    const search = Object.entries(query)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeURIComponent(value)}`))
      .join("&");
    return {
      method,
      url: [this.#base, ...path.map(segment)].join("/") + (search && `?${search}`),
      headers: body === undefined ? { ...headers } : { ...headers, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      timeoutMs: ANSWER_MS,
      signal,
    };
  }

  #answered(): void {
    if (this.#state === "down") this.#options.onOutage?.();
    this.#state = "answering";
  }

  #failed(error: Error): void {
    if (this.#state !== "answering") return;
    this.#state = "down";
    this.#options.onOutage?.(error);
  }
}

function segment(text: string): string {
  // No escape keeps these from turning the path into another route's.
  if (/^\.{0,2}$/.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a name or an id`);
  return encodeURIComponent(text);
}

async function refusal(reply: HttpReply, url: string): Promise<Error> {
  const text = await reply.text();
  if (reply.header("Content-Type")?.includes("json") && text.includes("urn:heddle:problem:")) {
    return new HeddleError(JSON.parse(text) as Problem);
  }
  // A proxy in front of a server that is restarting answers like this, so it is worth another try.
  if (reply.status >= 500 || reply.status === 429) return new Error(`HTTP ${reply.status}`);
  const location = reply.header("Location");
  const answer = location === undefined ? `HTTP ${reply.status}` : `a redirect to ${location}`;
  return new ConnectionError(`${url} is not a Heddle server: it answered with ${answer}`);
}

function unreachable(url: string, cause: unknown): ConnectionError {
  if (cause instanceof SyntaxError) return new ConnectionError(`${url} did not answer with JSON`, { cause });
  // `fetch` wraps the reason, and a name with several addresses fails with a code but no message.
  const { message, code } = ((cause as Error).cause ?? cause) as { message?: string; code?: string };
  return new ConnectionError(`Cannot reach ${url}: ${message || code}`, { cause });
}
