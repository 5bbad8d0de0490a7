/**
 * A real cluster for a test: `heddle dev` and agents as child processes, in a temporary folder.
 *
 * @example
 * const cluster = await TestCluster.start({ agent: false });
 * onTestFinished(() => cluster.stop());
 * const agent = await cluster.addAgent("a", ["--cpu", "8"]);
 * await cluster.server.restart();
 * expect(await cluster.cli(["run", "--", "true"])).toMatchObject({ code: 0 });
 */
import { chmodSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type ConnectionOptions, Heddle, nodeTransport } from "../../src/client/index.ts";
import { Command, type CommandOptions, type Result } from "./command.ts";
import { clearAway } from "./processes.ts";

/** A server or an agent, which comes back with the same port, name and data. */
export class Daemon {
  command!: Command;
  readonly dataDir: string;
  readonly #launch: () => Command;

  constructor(dataDir: string, launch: () => Command) {
    this.dataDir = dataDir;
    this.#launch = launch;
  }

  /** Resolves with the line that it prints once it is ready. */
  start<T>(): Promise<T> {
    this.command = this.#launch();
    return this.command.firstLine();
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Result> {
    return this.command.kill(signal);
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }
}

export class TestCluster {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-test-")));
  /** Where commands are typed. Any user may write here, as work under a root agent runs as another. */
  readonly workDir = join(this.dir, "work");
  readonly server: Daemon;
  url = "";
  /** The root token. */
  token = "";
  /** A client with the root token. */
  heddle!: Heddle;
  readonly #commands = new Set<Command>();

  /** With `agent`, which is the default, `dev` makes this machine a node. */
  static async start({ agent = true } = {}): Promise<TestCluster> {
    const cluster = new TestCluster(agent);
    try {
      Object.assign(cluster, await cluster.server.start());
      cluster.heddle = cluster.client();
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  private constructor(agent: boolean) {
    chmodSync(this.dir, 0o755);
    for (const shared of [this.workDir, join(this.dir, "tmp")]) {
      mkdirSync(shared);
      chmodSync(shared, 0o777);
    }
    const dataDir = join(this.dir, "server");
    this.server = new Daemon(dataDir, () => {
      const port = this.url === "" ? "0" : new URL(this.url).port;
      return this.spawn(["dev", "--json", "--port", port, "--data", dataDir, ...(agent ? [] : ["--no-agent"])]);
    });
  }

  client(options: Partial<ConnectionOptions> = {}): Heddle {
    return new Heddle({ url: this.url, token: this.token, transport: nodeTransport, retryMs: 60_000, ...options });
  }

  /** Resolves once its node is ready. */
  async addAgent(name: string, flags: string[] = [], options?: CommandOptions): Promise<Daemon> {
    const dataDir = join(this.dir, `agent-${name}`);
    const args = ["agent", "--json", "--name", name, "--address", "127.0.0.1", "--data", dataDir, ...flags];
    const agent = new Daemon(dataDir, () => this.spawn(args, options));
    await agent.start();
    return agent;
  }

  /** Starts a `heddle` command against this cluster, with the root token and saved settings of its own. */
  spawn(args: string[], { env, cwd = this.workDir, stdin }: CommandOptions = {}): Command {
    const settings = {
      HEDDLE_URL: this.url,
      HEDDLE_TOKEN: this.token,
      HEDDLE_CLUSTER: undefined,
      XDG_CONFIG_HOME: join(this.dir, "config"),
      TMPDIR: join(this.dir, "tmp"),
    };
    const command = new Command(args, { cwd, stdin, env: { ...process.env, ...settings, ...env } });
    this.#commands.add(command);
    command.child.on("close", () => this.#commands.delete(command));
    return command;
  }

  /** Runs a command to its end. */
  cli(args: string[], options?: CommandOptions): Promise<Result> {
    return this.spawn(args, options).result;
  }

  /** Runs a command with `--json`, and fails unless it succeeds. */
  async json<T>(args: string[], options?: CommandOptions): Promise<T> {
    const { code, stdout, stderr } = await this.cli(["--json", ...args], options);
    if (code !== 0) throw new Error(`heddle ${args.join(" ")} exited with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Ends everything, also the containers that outlive their agent, and removes the folder. */
  async stop(): Promise<void> {
    for (const { child } of this.#commands) child.kill("SIGKILL");
    await clearAway(this.dir);
  }
}
