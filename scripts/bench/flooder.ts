/** `node flooder.ts URL TOKEN MS`: one tenant calling as fast as it can, heedless of 429. Prints its count of each status. */
import { nodeTransport } from "../../src/client/index.ts";

const CONNECTIONS = 64;

const [url = "", token = "", ms = ""] = process.argv.slice(2);
if (new URL(url).hostname !== "127.0.0.1") throw new Error("this floods only a server on this machine");
const untilAt = Date.now() + Number(ms);
const job = { name: "flood", asks: [{ name: "work", count: 2, launch: { command: ["true"] } }] };
const CALLS = [
  { method: "POST", path: "/apps", body: JSON.stringify(job) },
  { method: "GET", path: "/apps?limit=20" },
  { method: "GET", path: "/containers?limit=20" },
  { method: "GET", path: "/queues" },
] as const;

const statuses: Record<number, number> = {};

async function keepCalling(): Promise<void> {
  while (Date.now() < untilAt) {
    for (const { path, ...call } of CALLS) {
      const headers = { Authorization: `Bearer ${token}` };
      const reply = await nodeTransport({
        ...call,
        url: `${url}/v1/clusters/default${path}`,
        headers,
        timeoutMs: 30_000,
      });
      await reply.text();
      statuses[reply.status] = (statuses[reply.status] ?? 0) + 1;
    }
  }
}

await Promise.all(Array.from({ length: CONNECTIONS }, keepCalling));
console.log(JSON.stringify(statuses));
