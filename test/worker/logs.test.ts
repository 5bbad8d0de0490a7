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
