/** The whole path, with a real agent and real processes. */
import type { Heddle } from "../../src/client/index.ts";
import { type Benchmark, latencies, sample, timed } from "./figures.ts";
import { withRig } from "./rig.ts";

async function submitTrue(heddle: Heddle, count: number): Promise<string> {
  return (await heddle.submitApp({ name: "bench", asks: [{ name: "main", count, launch: { command: ["true"] } }] })).id;
}

async function expectSuccess(heddle: Heddle, app: string): Promise<void> {
  const { state, message } = await heddle.wait(app);
  if (state !== "succeeded") throw new Error(`${app} ${state}: ${message}`);
}

export const realProcesses: Benchmark = () =>
  withRig(async (rig) => {
    const { heddle } = rig;
    await rig.addAgent("real", ["--cpu", "16", "--memory", "16Gi"]);
    const toRunning = await sample(50, 200, async () => {
      let app = "";
      const ms = await timed(async () => {
        app = await submitTrue(heddle, 1);
        for await (const { type } of heddle.events(app)) if (type === "container.started") return;
        throw new Error(`${app} never started`);
      });
      await expectSuccess(heddle, app);
      return ms;
    });
    const run = async (): Promise<void> => {
      const { code, stderr } = await rig.cli(["run", "--", "true"]);
      if (code !== 0) throw new Error(stderr);
    };
    const command = await sample(3, 20, () => timed(run));
    const count = 5000;
    const arrayMs = await timed(async () => expectSuccess(heddle, await submitTrue(heddle, count)));
    return [
      ...latencies("submitToRunning", "Submit until the start is read", toRunning),
      ...latencies("runCommand", "`heddle run -- true`", command),
      {
        name: "processesPerSecond",
        what: "Real processes on one agent",
        value: count / (arrayMs / 1000),
        unit: "processes/s",
      },
    ];
  });
