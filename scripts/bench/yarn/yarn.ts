/** YARN as a contender: a ResourceManager in one JVM, and its simulated fleet and masters in another. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Contender, MASTERS, SLOTS_PER_NODE, type Throughput, type Work } from "../contender.ts";
import { cpuMsOf } from "../cpu.ts";
import { type Jvm, startJvm } from "./jvm.ts";
import { hadoopKeysOf, type Settings } from "./settings.ts";

/** The collector with the most throughput, and a heap that never has to grow. */
const MANAGER_FLAGS = ["-XX:+UseParallelGC", "-Xms6g", "-Xmx6g", "-Xmn4g", "-XX:+UseTransparentHugePages"];
const LOAD_FLAGS = ["-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Xmn512m"];

export class Yarn implements Contender {
  readonly #directory = mkdtempSync(join(tmpdir(), "heddle-bench-yarn-"));
  readonly #manager: Jvm = startJvm("ResourceManagerProcess", MANAGER_FLAGS, [this.#directory]);
  readonly #load: Jvm = startJvm("LoadProcess", LOAD_FLAGS);
  readonly #nodes: number;
  #settings: Settings | undefined;
  #pollMs = 0;

  /** It has no ResourceManager until it is given settings. */
  constructor(nodes: number) {
    this.#nodes = nodes;
  }

  /**
   * Other settings start a new ResourceManager in the same warm JVM, and the fleet joins it. `pollMs` is the time from
   * one call of a master to its next; at 0 it calls again as soon as it has the reply.
   */
  async use(settings: Settings, pollMs: number): Promise<void> {
    this.#pollMs = pollMs;
    if (settings === this.#settings) return;
    if (this.#settings !== undefined) await this.#load.command({ step: "LEAVE" });
    this.#settings = settings;
    const ports = await this.#manager.command({ settings: hadoopKeysOf(settings) });
    const { heartbeatMs, reportsExitsAtOnce, handsOverInMemory } = settings;
    const fleet = { nodes: this.#nodes, slotsPerNode: SLOTS_PER_NODE, heartbeatMs, reportsExitsAtOnce };
    await this.#load.command({ step: "JOIN", cluster: { ports, fleet, handsOverInMemory } });
  }

  async throughput(work: Work): Promise<Throughput> {
    await this.#load.command({ step: "REGISTER", count: MASTERS });
    const cpuMsBefore = cpuMsOf(this.#manager.pid);
    const { exits, ms } = await this.#load.command<{ exits: number; ms: number }>({
      step: "RUN",
      work,
      pollMs: this.#pollMs,
    });
    const cpuMs = cpuMsOf(this.#manager.pid) - cpuMsBefore;
    await this.#load.command({ step: "FINISH" });
    return { perSecond: exits / (ms / 1000), cpuMsPerContainer: cpuMs / exits };
  }

  askToGrant(count: number): Promise<number[]> {
    return this.#load.command({ step: "ASK_TO_GRANT", count, pollMs: this.#pollMs });
  }

  growth(count: number): Promise<number[]> {
    return this.#load.command({ step: "GROWTH", count, pollMs: this.#pollMs });
  }

  async stop(): Promise<void> {
    await this.#load.stop();
    await this.#manager.stop();
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
