/** One tenant's latency while another floods the API from a process of its own, beside the quiet case. */
import { execFile } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Heddle, nodeTransport, type Transport } from "../../src/client/index.ts";
import { type Benchmark, latencies, timed } from "./figures.ts";
import { STANDARD_FLEET, withFleet } from "./fleet.ts";
import { withRig } from "./rig.ts";

const QUIET_MS = 10_000;
/** Three periods of the rate limit. */
const FLOOD_MS = 30_000;
const PAUSE_MS = 20;

/** Submits an application whose one container is granted in the reply, and cancels it, again and again. */
async function timeSubmissions(heddle: Heddle, forMs: number): Promise<number[]> {
  const times: number[] = [];
  for (const untilAt = Date.now() + forMs; Date.now() < untilAt; await sleep(PAUSE_MS)) {
    let id = "";
    times.push(
      await timed(async () => {
        const app = await heddle.submitApp({ name: "honest", asks: [{ name: "one" }] });
        if (app.asks[0]?.granted !== 1) throw new Error("the honest tenant was granted nothing");
        id = app.id;
      }),
    );
    await heddle.cancelApp(id);
  }
  return times;
}

export const flood: Benchmark = () =>
  withRig((rig) =>
    withFleet(rig, { capacities: STANDARD_FLEET, runMs: () => 0 }, async () => {
      await rig.heddle.putConfig({ tenants: { honest: {}, flooding: {} } });
      const tokenOf = async (tenant: string): Promise<string> =>
        (await rig.heddle.createToken({ role: "tenant", tenant })).token;
      // Below the SDK, whose retries would hide a failure.
      const calls = { sent: 0, succeeded: 0 };
      const transport: Transport = async (request) => {
        calls.sent += 1;
        const reply = await nodeTransport(request);
        if (reply.status < 300) calls.succeeded += 1;
        return reply;
      };
      const honest = new Heddle({ url: rig.url, token: await tokenOf("honest"), transport });
      const quiet = await timeSubmissions(honest, QUIET_MS);
      const args = [join(import.meta.dirname, "flooder.ts"), rig.url, await tokenOf("flooding"), String(FLOOD_MS)];
      const [{ stdout }, flooded] = await Promise.all([
        promisify(execFile)(process.execPath, args),
        timeSubmissions(honest, FLOOD_MS),
      ]);
      const statuses: Record<number, number> = JSON.parse(stdout);
      const perSecond = (counts: number[]): number => counts.reduce((a, b) => a + b, 0) / (FLOOD_MS / 1000);
      const served = [statuses[200] ?? 0, statuses[201] ?? 0];
      return [
        ...latencies("quietSubmit", "Submit to grant, quiet", quiet),
        ...latencies("floodedSubmit", "Submit to grant, beside a flood", flooded),
        { name: "honestCalls", what: "  its calls", value: calls.sent, unit: "calls" },
        { name: "honestFailures", what: "  of which failed", value: calls.sent - calls.succeeded, unit: "calls" },
        { name: "floodPerSecond", what: "The flood", value: perSecond(Object.values(statuses)), unit: "calls/s" },
        { name: "floodServedPerSecond", what: "  of which were served", value: perSecond(served), unit: "calls/s" },
      ];
    }),
  );
