import { expect, test, vi } from "vitest";
import { exited, newCluster } from "./api.ts";

/** A node that runs `c-1`, and answers reads four bytes at a time from `output`. */
async function withOutput(output) {
  const api = await newCluster();
  const node = await api.socketNode("a");
  await api.job();
  await node.send({ containers: [{ id: "c-1", startedAt: 1 }] });
  node.onOrders = ({ reads = [] }) => {
    for (const { id, offset: asked } of reads) {
      const { text, state, droppedTo = 0 } = output();
      const offset = Math.max(asked, droppedTo);
      const chunk = { read: id, offset, data: btoa(text.slice(offset, offset + 4)), size: text.length, state };
      node.socket.send(JSON.stringify({ chunks: [chunk] }));
    }
  };
  const read = async (query = "") => {
    const { body, headers } = await api.call(`GET /containers/c-1/logs${query}`);
    return [body.code ?? body, headers.get("Heddle-Log-Offset"), headers.get("Heddle-Log-End")];
  };
  return { api, node, read };
}

test("output is read from the machine in short reads, from any offset", async () => {
  const { read } = await withOutput(() => ({ text: "hello, world", state: "open" }));
  expect(await read()).toEqual(["hello, world", "0", null]);
  expect(await read("?offset=7")).toEqual(["world", "7", null]);
});

test("a follower gets output until the stream is closed", async () => {
  let reads = 0;
  const { read } = await withOutput(() => ({
    text: "ab".repeat(Math.min(++reads, 5)),
    state: reads < 7 ? "open" : "closed",
  }));
  expect(await read("?follow=true")).toEqual(["ababababab", "0", null]);
  expect(await read("?follow=true&offset=10")).toEqual(["", "10", "10"]);
});

test("a reply never hides a gap", async () => {
  let reads = 0;
  const { read } = await withOutput(() => ({ text: "0123456789", state: "open", droppedTo: reads++ === 0 ? 0 : 6 }));
  expect(await read()).toEqual(["0123", "0", null]);
  expect(await read("?offset=4")).toEqual(["6789", "6", null]);
});

test("the end of a failed container's output outlives its machine", async () => {
  const { api, node, read } = await withOutput(() => ({ text: "", state: "unknown" }));
  await node.send({
    containers: [{ id: "c-1", outcome: exited(1), tails: { stderr: { offset: 100, data: btoa("boom") } } }],
  });
  await api.ok("DELETE /nodes/a");
  expect(await read("?stream=stderr")).toEqual(["boom", "100", "104"]);
  expect(await read("?stream=stdout")).toEqual(["", "0", "0"]);
});

test("output that cannot be had is an error, never an empty reply", async () => {
  const { api, node, read } = await withOutput(() => ({ text: "", state: "unknown" }));
  await node.send({ containers: [{ id: "c-1", outcome: exited() }] });
  expect((await read())[0]).toBe("logs-gone");
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
  expect((await read())[0]).toBe("node-unreachable");
  await api.ok("DELETE /nodes/a");
  expect((await read())[0]).toBe("logs-gone");
});

test("an agent on plain HTTP gets a read in one reply and answers it in its next heartbeat", async () => {
  const api = await newCluster();
  const node = await api.httpNode("a");
  await api.job();
  const reading = api.ok("GET /containers/c-1/logs");
  const reads = await vi.waitUntil(async () => (await node.heartbeat()).reads, { timeout: 20_000 });
  await node.heartbeat({ chunks: [{ read: reads[0].id, offset: 0, data: btoa("hi"), size: 2, state: "open" }] });
  expect(await reading).toBe("hi");
});

test("a tail that stands in for a machine which may come back says so, and a follower waits instead", async () => {
  const { api, node, read } = await withOutput(() => ({ text: "", state: "unknown" }));
  await node.send({
    containers: [{ id: "c-1", outcome: exited(1), tails: { stdout: { offset: 100, data: btoa("boom") } } }],
  });
  node.socket.close(1000);
  await expect.poll(() => api.stateOf("a")).toBe("unreachable");
  const { body, headers } = await api.call("GET /containers/c-1/logs");
  expect([body, headers.get("Heddle-Log-Fallback")]).toEqual(["boom", "true"]);
  expect((await read("?follow=true"))[0]).toBe("node-unreachable");
});

test("output can be read from a given length before its end", async () => {
  const { read } = await withOutput(() => ({ text: "hello, world", state: "open" }));
  expect(await read("?last=5")).toEqual(["world", "7", null]);
  expect(await read("?last=500")).toEqual(["hello, world", "0", null]);
  expect(await read("?last=5&offset=9")).toEqual(["rld", "9", null]);
});

test("a quiet log is followed with one long read, whose output does not reach a token that was revoked meanwhile", async () => {
  const { api, node } = await withOutput(() => ({ text: "", state: "open" }));
  const { id, token } = await api.ok("POST /tokens", { role: "admin" });
  const answer = ({ id: read, offset }, text) =>
    node.socket.send(JSON.stringify({ chunks: [{ read, offset, data: btoa(text), size: offset + 2, state: "open" }] }));
  const held = [];
  node.onOrders = ({ reads = [] }) => {
    for (const read of reads) read.offset === 0 ? answer(read, "ok") : held.push(read);
  };
  const following = api.as(token).ok("GET /containers/c-1/logs?follow=true");
  await expect.poll(() => held).toMatchObject([{ offset: 2, waitMs: 20_000 }]);
  await api.ok(`DELETE /tokens/${id}`);
  const revokedAt = Date.now();
  await expect.poll(() => Date.now() - revokedAt).toBeGreaterThan(1000);
  answer(held[0], "no");
  expect([await following, held.length]).toEqual(["ok", 1]);
});

test("what `last` passes over is told apart from what was dropped", async () => {
  const { api } = await withOutput(() => ({ text: "0123456789", state: "open", droppedTo: 6 }));
  const { headers } = await api.call("GET /containers/c-1/logs?last=8");
  expect([headers.get("Heddle-Log-Skipped"), headers.get("Heddle-Log-Offset")]).toEqual(["2", "6"]);
});

test("a kept tail does not reach a token that was revoked while the machine was waited for", async () => {
  const { api, node } = await withOutput(() => ({ text: "", state: "unknown" }));
  await node.send({
    containers: [{ id: "c-1", outcome: exited(1), tails: { stdout: { offset: 0, data: btoa("boom") } } }],
  });
  const { id, token } = await api.ok("POST /tokens", { role: "admin" });
  const asked = Promise.withResolvers();
  node.onOrders = ({ reads }) => reads && asked.resolve();
  const reading = api.as(token).refusal("GET /containers/c-1/logs");
  await asked.promise;
  await api.ok(`DELETE /tokens/${id}`);
  expect(await reading).toBe("401 unauthenticated");
});
