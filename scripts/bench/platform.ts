/** What stands between a local run and Cloudflare: the limit on an object's requests, and time on the network. */
import type { Benchmark, Figure } from "./figures.ts";
import { STANDARD_FLEET, withFleet } from "./fleet.ts";
import { runToExit } from "./masters.ts";
import { withMeters } from "./variants.ts";

const CONTAINERS = 100_000;

function measure(name: string, what: string, delayMs: number, longestRunMs: number): Promise<Figure[]> {
  const fleet = { capacities: STANDARD_FLEET, runMs: () => Math.random() * longestRunMs };
  return withMeters({ speed: 1, delayMs }, (rig, meter) =>
    withFleet(rig, fleet, async () => {
      await runToExit(rig.heddle, CONTAINERS / 2);
      let ms = NaN;
      const { coordinatorRequests } = await meter(async () => ({ ms } = await runToExit(rig.heddle, CONTAINERS)));
      const perRequest = CONTAINERS / coordinatorRequests;
      return [
        { name: `${name}PerSecond`, what, value: CONTAINERS / (ms / 1000), unit: "containers/s" },
        { name: `${name}PerRequest`, what: "  for each coordinator request", value: perRequest, unit: "containers" },
      ];
    }),
  );
}

export const onThePlatform: Benchmark = async () => [
  ...(await measure("metered", "Work that ends at once, with requests counted", 0, 0)),
  ...(await measure("delayed", "The same with 20 ms on each call and commit", 20, 0)),
  ...(await measure("delayedShort", "Work of 0 to 400 ms with those delays", 20, 400)),
];
