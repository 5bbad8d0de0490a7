import { type Refusal, toProblem } from "../../protocol/problems.ts";

export function jsonReply(json: string, status = 200, etag?: string): Response {
  const headers = { "Content-Type": "application/json" };
  return new Response(json, { status, headers: etag === undefined ? headers : { ...headers, ETag: etag } });
}

export function problemReply(refusal: Refusal, extraHeaders: Record<string, string> = {}): Response {
  const problem = toProblem(refusal);
  const headers = new Headers({ "Content-Type": "application/problem+json", ...extraHeaders });
  if (problem.status === 401) headers.set("WWW-Authenticate", "Bearer");
  if (problem.status === 429 || problem.status === 503) headers.set("Retry-After", "1");
  return new Response(JSON.stringify(problem), { status: problem.status, headers });
}
