/** As much of the Fetch API as Heddle uses. Node's own moves each body through a stream, which would be most of a run's cost. */
import type { Link } from "./sockets.ts";

type HeaderSource = Iterable<[string, string]> | Record<string, string>;

export class SimulatedHeaders extends Map<string, string> {
  constructor(source: HeaderSource = {}) {
    super();
    for (const [name, value] of Symbol.iterator in source ? source : Object.entries(source)) this.set(name, value);
  }

  override get(name: string): string {
    return super.get(name.toLowerCase()) ?? (null as never);
  }

  override has(name: string): boolean {
    return super.has(name.toLowerCase());
  }

  override set(name: string, value: string): this {
    return super.set(name.toLowerCase(), value);
  }
}

abstract class Message {
  readonly headers: SimulatedHeaders;
  readonly body: string | null;

  constructor(headers: HeaderSource | undefined, body: string | null | undefined) {
    this.headers = new SimulatedHeaders(headers);
    this.body = body ?? null;
  }

  async text(): Promise<string> {
    return this.body ?? "";
  }
}

export interface RequestFields {
  method?: string;
  headers?: HeaderSource;
  body?: string;
  signal?: AbortSignal;
}

export class SimulatedRequest extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal | undefined;

  constructor(url: string, { method = "GET", headers, body, signal }: RequestFields = {}) {
    super(headers, body);
    this.url = url;
    this.method = method;
    this.signal = signal;
    this.headers.set("Content-Length", String(Buffer.byteLength(body ?? "")));
  }
}

export class SimulatedResponse extends Message {
  readonly status: number;
  readonly webSocket: Link | undefined;

  constructor(body: string | null, fields: { status?: number; headers?: HeaderSource; webSocket?: Link } = {}) {
    super(fields.headers, body);
    this.status = fields.status ?? 200;
    this.webSocket = fields.webSocket;
  }
}
