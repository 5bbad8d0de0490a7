import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { build } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  ConnectionError,
  type ConnectionOptions,
  fetchTransport,
  Heddle,
  nodeTransport,
} from "../../src/client/index.ts";
import { LOG_HEADERS } from "../../src/protocol/headers.ts";
import { type ProblemCode, refuse, toProblem } from "../../src/protocol/problems.ts";
import { ROUTES } from "../../src/protocol/routes.ts";
import { ROOT } from "../support/command.ts";

type Step = (response: ServerResponse) => void;

const json =
  (body: unknown): Step =>
  (response) =>
    response.end(JSON.stringify(body));
const hangUp: Step = (response) => response.destroy();
const problem =
  (code: ProblemCode): Step =>
  (response) => {
    const body = toProblem(refuse(code, `because of ${code}`));
    response.writeHead(body.status, { "Content-Type": "application/problem+json" }).end(JSON.stringify(body));
  };
const output =
  (offset: number, bytes: string | Buffer, end?: number): Step =>
  (response) =>
    response
      .writeHead(200, { [LOG_HEADERS.offset]: offset, ...(end !== undefined && { [LOG_HEADERS.end]: end }) })
      .end(bytes);
const skipping =
  (bytes: number, step: Step): Step =>
  (response) =>
    step(response.setHeader(LOG_HEADERS.skipped, bytes));

describe.each([
  ["fetch", fetchTransport],
  ["node:http", nodeTransport],
])("over %s", (_, transport) => {
  /** A server that answers each request with the next step. */
  async function scripted(steps: Step[], options: Partial<ConnectionOptions> = {}) {
    const urls: string[] = [];
    const keys: unknown[] = [];
    const server = createServer((request, response) => {
      urls.push(request.url?.replace("/v1/clusters/default", "") ?? "");
      keys.push(request.headers["idempotency-key"]);
      (steps.shift() ?? problem("internal"))(response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
    return { heddle: new Heddle({ url, token: "t", transport, ...options }), urls, keys };
  }

  test("a submission is retried under one key, and the outage is reported once", async () => {
    const outages: boolean[] = [];
    const gateway: Step = (response) => response.writeHead(502).end("<html>");
    const { heddle, keys } = await scripted(
      [json({}), hangUp, problem("unavailable"), gateway, json({ id: "app-1" })],
      {
        onOutage: (error) => outages.push(error !== undefined),
      },
    );
    await heddle.getCluster();
    expect(await heddle.submitApp({ name: "x" })).toEqual({ id: "app-1" });
    expect(keys.slice(1)).toEqual(Array(4).fill(String(keys[1])));
    expect(outages).toEqual([true, false]);
  });

  test("a call that is too fast is sent again, even a first one, and is no outage", async () => {
    const outages: unknown[] = [];
    const steps = [...Array(3).fill(problem("rate-limited")), json({ name: "default" })];
    const { heddle } = await scripted(steps, { firstRetryMs: 0, onOutage: (error) => outages.push(error) });
    expect([await heddle.getCluster(), outages]).toEqual([{ name: "default" }, []]);
  });

  test.each(["limit-reached", "not-configured", "node-unreachable"] as const)("%s reaches the caller", async (code) => {
    const { heddle } = await scripted([problem(code), json({})]);
    await expect(heddle.getCluster()).rejects.toMatchObject({ code, message: `because of ${code}` });
  });

  test("a server that never answered, or is not Heddle, is a connection error", async () => {
    const silent = await scripted([hangUp], { firstRetryMs: 0 });
    await expect(silent.heddle.getCluster()).rejects.toThrow(ConnectionError);
    const other = await scripted([(response) => response.writeHead(404).end("nothing here")]);
    await expect(other.heddle.getCluster()).rejects.toThrow("is not a Heddle server");
  });

  test("a listing goes on past an empty page", async () => {
    const { heddle, urls } = await scripted([
      json({ items: [1], next: "a&b" }),
      json({ items: [], next: "c" }),
      json({ items: [2] }),
    ]);
    expect(await Array.fromAsync(heddle.apps({ state: "live" }))).toEqual([1, 2]);
    expect(urls).toEqual(["/apps?state=live", "/apps?state=live&cursor=a%26b", "/apps?state=live&cursor=c"]);
  });

  test("a name stays one part of the path", async () => {
    const { heddle, urls } = await scripted([json({})]);
    await heddle.getNode("../config?x");
    await expect(heddle.removeNode("..")).rejects.toThrow("not a name");
    expect(urls).toEqual(["/nodes/..%2Fconfig%3Fx"]);
  });

  test("output is joined across short replies, a broken one, a silent machine and a gap", async () => {
    const accent = Buffer.from("é");
    const broken: Step = (response) =>
      response.writeHead(200, { [LOG_HEADERS.offset]: 2 }).write("a", () => response.socket?.end());
    const { heddle, urls } = await scripted([
      output(0, accent.subarray(0, 1)),
      output(1, accent.subarray(1)),
      broken,
      problem("node-unreachable"),
      output(10, "b", 12),
      output(11, "c", 12),
    ]);
    const told: unknown[] = [];
    const text = await heddle.logText("c-1", {
      follow: true,
      onDropped: (bytes) => told.push(bytes),
      onUnreachable: ({ code }) => told.push(code),
    });
    expect([text, ...told]).toEqual(["éabc", "node-unreachable", 7]);
    expect(urls.map((url) => /offset=(\d+)/.exec(url)?.[1])).toEqual(["0", "1", "2", "3", "3", "11"]);
  });

  test("only the first request counts from the end, and what it passes over is not told as dropped", async () => {
    const { heddle, urls } = await scripted([
      skipping(90, output(90, "a", 92)),
      output(91, "b", 92),
      skipping(80, output(90, "ab", 92)),
    ]);
    const skipped: number[] = [];
    expect(await heddle.logText("c-1", { last: 2, onSkipped: (bytes) => skipped.push(bytes) })).toBe("ab");
    expect([skipped, ...urls.map((url) => url.split("?")[1])]).toEqual([[90], "offset=0&last=2", "offset=91"]);
    await expect(heddle.logText("c-1", { last: 12 })).rejects.toThrow("10 bytes of the output");
  });

  test("every read ends when its signal is aborted", async () => {
    const { heddle } = await scripted([]);
    const signal = AbortSignal.abort(new Error("enough"));
    const reads = [
      ...(["getCluster", "getConfig", "getMetrics", "whoami", "listQueues"] as const).map((read) =>
        heddle[read](signal),
      ),
      ...(["getApp", "explainApp", "wait", "getContainer", "getNode"] as const).map((read) =>
        heddle[read]("x", signal),
      ),
      ...(["getHistory", "listApps", "listContainers", "listNodes", "listTokens"] as const).map((read) =>
        heddle[read]({}, signal),
      ),
      ...(["apps", "containers", "nodes"] as const).map((read) => heddle[read]({}, signal).next()),
    ];
    for (const result of await Promise.allSettled(reads)) expect(result).toMatchObject({ reason: signal.reason });
  });

  test("text with a part missing is not passed off as whole", async () => {
    const { heddle } = await scripted([output(10, "end", 13)]);
    await expect(heddle.logText("c-1")).rejects.toThrow("10 bytes of the output of c-1 are no longer kept");
  });

  test("the kept end of a silent machine's output is told apart from dropped output", async () => {
    const tail: Step = (response) => output(10, "end", 13)(response.setHeader(LOG_HEADERS.fallback, "true"));
    const { heddle } = await scripted([tail, tail, tail, output(0, "whole", 5)]);
    const told: unknown[] = [];
    const onDropped = () => told.push("dropped");
    await expect(heddle.logText("c-1", { onDropped })).rejects.toMatchObject({ code: "node-unreachable" });
    expect(await heddle.logText("c-1", { onDropped, onTailOnly: (bytes) => told.push(bytes) })).toBe("end");
    expect(await heddle.logText("c-1", { onDropped, onUnreachable: ({ code }) => told.push(code) })).toBe("whole");
    expect(told).toEqual([10, "node-unreachable"]);
  });

  test("a watcher who starts after the last event is not kept waiting", async () => {
    const { heddle } = await scripted([json({ cursor: 4, events: [] }), json({ cursor: 4, finishedAt: 1 })]);
    expect(await Array.fromAsync(heddle.events("app-1", { after: 4 }))).toEqual([]);
  });
});

test("every route has a method, but for the agent's socket", () => {
  const missing = Object.keys(ROUTES).filter((name) => !((name === "readLogs" ? "logs" : name) in Heddle.prototype));
  expect(missing).toEqual(["openSocket"]);
});

test("the SDK bundles for a browser, with no package in it", async () => {
  const entryPoints = [`${ROOT}src/client/index.ts`];
  const { metafile } = await build({ entryPoints, bundle: true, platform: "browser", write: false, metafile: true });
  expect(Object.keys(metafile.inputs).filter((path) => path.includes("node_modules"))).toEqual([]);
});
