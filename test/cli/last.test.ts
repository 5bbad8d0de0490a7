import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Command } from "../support/command.ts";

test("a shared cluster gets nothing of the caller's machine, and `last` is the caller's own submission", async () => {
  const changes: unknown[] = [];
  const server = createServer(async (request, response) => {
    if (request.method === "POST") changes.push(await json(request));
    if (request.method === "DELETE") changes.push(request.url);
    response.end(JSON.stringify({ local: false, id: "app-7", state: "cancelled", items: [{ id: "app-8" }] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const home = mkdtempSync(join(tmpdir(), "heddle-last-"));
  onTestFinished(() => {
    server.close();
    rmSync(home, { recursive: true });
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { HEDDLE_URL: url, HEDDLE_TOKEN: "t", XDG_CONFIG_HOME: home, PATH: "/private" };
  const heddle = (...args: string[]) => new Command(args, { env }).result;

  expect((await heddle("cancel", "last")).stderr).toContain("You have submitted nothing");
  await heddle("submit", "--", "true");
  await heddle("cancel", "last");
  expect(changes).toEqual([
    { name: "true", asks: [{ name: "main", resources: {}, launch: { command: ["true"] } }] },
    "/v1/clusters/default/apps/app-7",
  ]);
});
