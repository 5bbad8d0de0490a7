/** The SDK's one contact with the network, so that it can be replaced. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  /** Fail if the server is silent for this long. */
  timeoutMs: number;
  signal?: AbortSignal;
}

/** The body is read once, in one of the two ways. */
export interface HttpReply {
  status: number;
  header(name: string): string | undefined;
  text(): Promise<string>;
  chunks(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** The default, which runs wherever `fetch` does. */
export const fetchTransport: Transport = async ({ url, timeoutMs, signal, ...request }) => {
  const timeout = AbortSignal.timeout(timeoutMs);
  const response = await fetch(url, {
    ...request,
    redirect: "manual",
    signal: signal === undefined ? timeout : AbortSignal.any([signal, timeout]),
  });
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    text: () => response.text(),
    chunks: () => response.body ?? [],
  };
};
