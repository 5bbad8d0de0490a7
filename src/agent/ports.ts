import { randomInt } from "node:crypto";
import { createServer } from "node:net";

/** Below the range that outgoing connections draw from, so that none takes a port before its container binds it. */
const FIRST_PORT = 10_000;
const PORT_COUNT = 32_768 - FIRST_PORT;

/** The search begins at random, which keeps two agents on one machine out of each other's way. */
export function freePort(taken: ReadonlySet<number>): number {
  const begin = randomInt(PORT_COUNT);
  for (let step = 0; step < PORT_COUNT; step++) {
    const port = FIRST_PORT + ((begin + step) % PORT_COUNT);
    if (!taken.has(port) && canBind(port)) return port;
  }
  throw new Error("the machine has no free port");
}

/** With no host name to look up, Node binds before `listen` returns. */
function canBind(port: number): boolean {
  const probe = createServer().on("error", () => undefined);
  const { listening } = probe.listen({ port, exclusive: true });
  probe.close();
  return listening;
}
