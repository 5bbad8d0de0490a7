import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { logAsJson } from "../../src/agent/index.ts";
import { MockServer, problem } from "./mock-server.ts";
import { IS_LINUX, limitFileSize, sh } from "./scratch.ts";

function standardError() {
  const lines = [];
  const spy = vi.spyOn(console, "error").mockImplementation((line) => void lines.push(line));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

test("an entry is one line of JSON, whatever the server's words in it hold", () => {
  const lines = standardError();
  const message = 'one\n{"level":"error"}\r\u001b[2J';
  logAsJson({ event: "heartbeat.refused", message });
  expect(lines).toEqual([expect.not.stringMatching(/\p{Cc}/u)]);
  const time = expect.stringMatching(/^\d{4}-.*Z$/);
  expect(JSON.parse(lines[0])).toEqual({ time, level: "warn", event: "heartbeat.refused", message });
});

test.runIf(IS_LINUX)("through every kind of trouble, no token, environment value or file is logged", async () => {
  const lines = standardError();
  const server = await MockServer.start();
  const { dataDir } = server.options();
  const all = () => [...lines, ...readFileSync(`${dataDir}/keeper/log`, "utf8").split("\n").filter(Boolean)];
  const count = (event) => all().filter((line) => JSON.parse(line).event === event).length;
  const logged = (event, times = 1) => expect.poll(() => count(event)).toBeGreaterThanOrEqual(times);
  const launch = { env: { KEY: "SECRET-value" }, files: { "key.txt": "SECRET-file" } };

  server.enrolRefusals = ["unavailable"];
  const agent = await server.readyAgent({ token: "SECRET-join", onLog: logAsJson });
  await logged("connection.made");
  server.send({ token: "SECRET-node" });
  server.launch("runs", sh("sleep 600"), { launch });
  server.launch("missing", ["no-such-program"], { launch });
  server.launch("refused", ["true"], { launch: { ...launch, env: { KEY: "SECRET\0value" } } });
  await Promise.all([server.running("runs"), server.finished("missing"), server.finished("refused")]);

  // A parser's own error would quote the text around the fault.
  server.socket.send('{"token":SECRET-node}');
  await logged("connection.made", 2);
  expect(server.upgrades.at(-1)).toBe("SECRET-node");

  server.intercept = ({ seq }) => server.send({ seq, problem: problem("unavailable") });
  server.heartbeatMs = 20;
  server.send({});
  await logged("heartbeat.refused");
  server.intercept = undefined;

  // The log is short enough to be written where the journal no longer is.
  const free = limitFileSize(dataDir, 300);
  server.launch("unsaved", ["true"], { launch });
  await logged("journal.failed");
  free();

  server.socketRefusal = "node-removed";
  server.socket.terminate();
  await expect(agent.done).rejects.toThrow("was removed");
  expect([count("connection.failed") > 1, count("node.removed")]).toEqual([true, 1]);
  expect(all().join("\n")).not.toMatch(/SECRET|node-1/);
});
