/** `npm run demo`: a cluster of its own, five checked scenes, and nothing left behind however it ends. */
import { signalCode, stopRequested } from "../../src/cli/signals.ts";
import { TestCluster } from "../../test/support/cluster.ts";
import { heading, say } from "./narration.ts";
import { play } from "./scenes.ts";

const stop = Promise.withResolvers<string>();
let signal: string | undefined;
const stopped = stop.promise.then((name) => (signal = name));
void stopRequested().then(stop.resolve);
process.stdout.on("error", () => stop.resolve("SIGPIPE"));

try {
  heading("Heddle, in five scenes");
  const cluster = await TestCluster.start({ agent: false });
  await Promise.race([play(cluster), stopped]).finally(() => cluster.stop());
  if (signal === undefined) {
    heading(`Every check held, in ${Math.round(performance.now() / 1000)} s.`);
    say("The cluster is gone again. `npm start` gives you one to keep.");
  }
} catch (error) {
  // Ctrl-C reaches the server and the agent too, and what then fails is no news.
  if (signal === undefined) console.error(`\n✗ ${(error as Error).message}`);
  process.exitCode = 1;
}
// A scene that was cut short is still waiting for its cluster.
process.exit(signal === undefined ? process.exitCode : signalCode(signal));
