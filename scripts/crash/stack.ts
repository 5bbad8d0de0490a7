/** workerd, agents and a client, each of which reaches the server through a wire of its own. */
import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { NAME, type Server, startServer } from "../../src/cli/dev/server.ts";
import { guardRuntimes } from "../../src/cli/dev/watchdog.ts";
import { Heddle, nodeTransport } from "../../src/client/index.ts";
import { Daemon } from "../../test/support/cluster.ts";
import { Command, ROOT } from "../../test/support/command.ts";
import { clearAway, keeperOf, processesUsing } from "../../test/support/processes.ts";
import { until } from "../../test/support/until.ts";
import { Wire } from "./wire.ts";

const NODES = ["a", "b", "c"];
const SLOTS = ["--cpu", "12", "--memory", "12Gi", "--driver", "process"];

export interface Machine {
  name: string;
  id: string;
  agent: Daemon;
  wire: Wire;
}

export class Stack {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-crash-")));
  readonly machines: Machine[] = [];
  readonly clientWire = this.#newWire();
  /** Its calls go through `clientWire`. */
  heddle!: Heddle;
  readonly #token = randomUUID();
  #server!: Server;
  #workerd: ChildProcess | undefined;

  async start(): Promise<void> {
    chmodSync(this.dir, 0o755);
    guardRuntimes(() => undefined);
    subscribe("child_process", (message) => {
      const child = (message as { process: ChildProcess }).process;
      child.once("spawn", () => {
        if (basename(child.spawnfile).startsWith("workerd")) this.#workerd = child;
      });
    });
    const script = `${ROOT}dist/worker.js`;
    this.#server = await startServer({ script, port: 0, dataDir: join(this.dir, "server"), secret: this.#token });
    const url = await this.clientWire.listen();
    this.heddle = new Heddle({ url, token: this.#token, transport: nodeTransport, retryMs: 90_000 });
    await this.heddle.putConfig({ policy: { unreachableAfter: "3s", lostAfter: "2s" } });
    await Promise.all(NODES.map((name) => this.#addMachine(name)));
  }

  /** Resolves once Miniflare has started another. */
  async killServer(): Promise<void> {
    const workerd = this.#workerd as ChildProcess;
    workerd.kill("SIGKILL");
    await once(workerd, "exit");
    this.#server.url = (await this.#server.runtime.unsafeGetDirectURL(NAME)).origin;
  }

  /** After a restart of workerd, an object can be evicted only once something has woken it. */
  async evict(
    className: "Coordinator" | "NodeObject",
    name: string,
    webSockets?: "close" | "hibernate",
  ): Promise<void> {
    await until(`${className} ${name} is awake`, () =>
      this.#server.runtime.unsafeEvictDurableObject(NAME, className, { name, webSockets }).then(
        () => true,
        (error: Error) => !error.message.includes("not currently running") && Promise.reject(error),
      ),
    );
  }

  /** Whatever is on the machines that should not be there when no work is. */
  leftovers(): string[] {
    const daemons = this.machines.flatMap(({ agent }) => [agent.command.child.pid, keeperOf(agent.dataDir)]);
    const processes = processesUsing(this.dir).filter((pid) => pid !== this.#workerd?.pid && !daemons.includes(pid));
    const files = this.machines.flatMap(({ agent }) => readdirSync(layoutOf(agent.dataDir).work));
    return [...processes.map((pid) => `process ${pid}`), ...files.map((name) => `file ${name}`)];
  }

  async stop(): Promise<void> {
    for (const { agent } of this.machines) await agent.kill();
    for (const wire of [this.clientWire, ...this.machines.map(({ wire }) => wire)]) wire.close();
    await this.#server?.stop();
    await clearAway(this.dir);
  }

  async #addMachine(name: string): Promise<void> {
    const wire = this.#newWire();
    const env = {
      ...process.env,
      HEDDLE_URL: await wire.listen(),
      HEDDLE_TOKEN: this.#token,
      HEDDLE_CLUSTER: "default",
    };
    const dataDir = join(this.dir, name);
    // The address is how a process knows which node it is on.
    const args = ["agent", "--json", "--name", name, "--address", name, "--data", dataDir, ...SLOTS];
    const machine = { name, id: "", wire, agent: new Daemon(dataDir, () => new Command(args, { env })) };
    this.machines.push(machine);
    await machine.agent.start();
    machine.id = (await this.heddle.getNode(name)).id;
  }

  #newWire(): Wire {
    return new Wire(() => Number(new URL(this.#server.url).port));
  }
}
