import { randomBytes } from "node:crypto";
import { statSync, utimesSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { LogReads } from "../../src/agent/logs/reads.ts";
import { KEPT_BYTES, logPath, RingWriter, readRing } from "../../src/agent/logs/ring.ts";
import { LogStore } from "../../src/agent/logs/store.ts";
import { scratchDir } from "./scratch.ts";

function write(dir, id, data) {
  const path = logPath(dir, id, "stdout");
  const writer = new RingWriter(path);
  for (let at = 0; at < data.length; at += 100_003) writer.write(data.subarray(at, at + 100_003));
  writer.close();
  return path;
}

test("a log that overflows keeps its newest output at the true offsets", () => {
  const all = randomBytes(2.5 * KEPT_BYTES);
  const path = write(scratchDir(), "a", all);
  const { offset, data, size } = readRing(path, 0, all.length);
  expect([offset, size, data.equals(all.subarray(offset))]).toEqual([all.length - KEPT_BYTES, all.length, true]);
  expect(readRing(path, "tail", 10).data).toEqual(all.subarray(-10));
  expect(readRing(path, size + 5, 10)).toMatchObject({ offset: size + 5, data: { length: 0 } });
  expect(statSync(path).size).toBeLessThan(1.01 * KEPT_BYTES);
});

test.for([
  [{ bytes: 2500 }, ["held", "b", "c"]],
  [{ containers: 1 }, ["held", "c"]],
  [{ ageMs: 150_000 }, ["held", "b", "c"]],
])(
  "the oldest logs go first, from before a restart too, but never those of a held container (%o)",
  async ([bound, left]) => {
    const dir = scratchDir();
    const ids = ["held", "a", "b", "c"];
    for (const [index, id] of ids.entries()) {
      const atSeconds = Date.now() / 1000 - 100 * (3 - index);
      utimesSync(write(dir, id, Buffer.alloc(1000)), atSeconds, atSeconds);
    }
    const store = new LogStore(dir, expect.unreachable, { ageMs: 1e9, bytes: 1e9, containers: 100, ...bound });
    await store.load(["held", "c"]);
    store.retire(["c"]);
    store.prune();
    expect(ids.filter((id) => store.has(id))).toEqual(left);
  },
);

test("floods push out one another's logs, and not the older small ones of others", () => {
  const dir = scratchDir();
  const store = new LogStore(dir, expect.unreachable, { ageMs: 1e9, bytes: 5_000_000, containers: 100 });
  const sizes = { quiet: 10, "flood-1": 2_000_000, "flood-2": 2_000_000, "flood-3": 2_000_000 };
  for (const [id, bytes] of Object.entries(sizes)) {
    write(dir, id, Buffer.alloc(bytes));
    store.retire([id]);
  }
  expect(Object.keys(sizes).filter((id) => store.has(id))).toEqual(["quiet", "flood-2", "flood-3"]);
});

test("a follower is kept in mind for as long as its read of a quiet log is held", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const dir = scratchDir();
  write(dir, "a", Buffer.alloc(7));
  const reader = { stateOf: () => "open", answer: vi.fn(), follow: vi.fn() };
  const reads = new LogReads(new LogStore(dir, expect.unreachable), reader);
  reads.add({ id: "r", container: "a", stream: "stdout", offset: 7, waitMs: 20_000 });
  for (let second = 1; second <= 20; second++) {
    expect(reader.answer).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1000);
    expect(reader.follow).toHaveBeenNthCalledWith(second, { id: "a", stream: "stdout", from: 7, to: 7 });
  }
  expect([reader.answer.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
});
