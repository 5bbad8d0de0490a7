/** Puts a fixture back on disk, and serves it with today's code. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { restore } from "../../scripts/fixtures/databases.ts";
import { BLANKS, filesIn } from "../../scripts/fixtures/files.ts";
import { startAgent } from "../../src/agent/index.ts";
import { startServer } from "../../src/cli/dev/server.ts";
import { Heddle } from "../../src/client/index.ts";
import { sign } from "../../src/worker/tokens.ts";
import { scratchDir } from "../agent/scratch.ts";
import { ROOT } from "../support/command.ts";
import { clearAway } from "../support/processes.ts";

export const FIXTURES = readdirSync(import.meta.dirname).filter((name) => name.startsWith("format-"));

/** Sets the Worker's clock, and with it its alarms, so that a fixture does not age. */
function withClockAt(at, script) {
  const leadMs = at - Date.now();
  const shifted = script
    .replaceAll(".setAlarm(", `.setAlarm(${-leadMs} + `)
    .replaceAll(".getAlarm()", `.getAlarm().then((at) => at && at + ${leadMs})`);
  return `{ const { now } = Date; Date.now = () => now() + ${leadMs}; }\n${shifted}`;
}

export class Fixture {
  dir = scratchDir();
  serverDir = join(this.dir, "server");
  agentDir = join(this.dir, "agent");
  secret = crypto.randomUUID();
  /** Until it is served, one that cannot resolve. */
  url = "http://heddle.invalid";
  /** By path, what the API answered when the fixture was made. */
  answers;
  #madeAt;
  #files;

  /** `edit` changes the text of each stored file. */
  constructor(name, edit = (text) => text) {
    onTestFinished(() => clearAway(this.dir));
    const files = filesIn(join(import.meta.dirname, name));
    const text = (path) => edit(Buffer.from(files[path], "latin1").toString());
    ({ at: this.#madeAt, ...this.answers } = JSON.parse(text("answers.json")));
    this.#files = JSON.parse(text("agent.json"));
    for (const path of Object.keys(files)) if (path.endsWith(".sql")) restore(this.dir, `${path}ite`, text(path));
  }

  async serve() {
    const script = join(this.dir, "worker.js");
    writeFileSync(script, withClockAt(this.#madeAt, readFileSync(`${ROOT}dist/worker.js`, "utf8")));
    const server = await startServer({ script, port: 0, dataDir: this.serverDir, secret: this.secret });
    let stopping: Promise<void>;
    const stop = () => (stopping ??= server.stop());
    onTestFinished(stop);
    this.url = server.url;
    return { heddle: this.client(this.secret), stop };
  }

  client(token) {
    return new Heddle({ url: this.url, token, retryMs: 0 });
  }

  /** A fixture holds no token, so each is made anew. */
  token(claims) {
    return sign({ HEDDLE_SECRET: this.secret }, "default", claims);
  }

  nodeToken(name) {
    return this.token({ role: "node", name, id: this.answers[`/nodes/${name}`].id });
  }

  async restoreAgent() {
    const filled = { dataDir: this.agentDir, url: this.url, token: await this.nodeToken("real") };
    for (const [path, stored] of Object.entries(this.#files)) {
      const text = Object.keys(BLANKS).reduce((text, blank) => text.replaceAll(BLANKS[blank], filled[blank]), stored);
      mkdirSync(dirname(join(this.agentDir, path)), { recursive: true });
      writeFileSync(join(this.agentDir, path), text, "latin1");
    }
  }

  /** It has no token with which to enrol afresh. */
  async startAgent(options = {}) {
    const { capacity, address } = this.answers["/nodes/real"];
    const own = { dataDir: this.agentDir, personal: true, capacity, address };
    const agent = await startAgent({ url: this.url, cluster: "default", token: "none", ...own, ...options });
    onTestFinished(() => agent.stop());
    return agent;
  }
}
