/** Just enough of a control plane to hold an agent to the protocol. Every message is checked against its schema. */
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { startAgent } from "../../src/agent/index.ts";
import { CLOSE } from "../../src/protocol/agent-protocol.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { refuse, toProblem } from "../../src/protocol/problems.ts";
import { Heartbeat } from "../../src/protocol/schemas/agent.ts";
import { Enrolment } from "../../src/protocol/schemas/nodes.ts";
import { scratchDir } from "./scratch.ts";

export const problem = (code) => toProblem(refuse(code, `mock says ${code}`));

export class MockServer {
  url = "";
  dir = scratchDir();
  /** Each `{key, request}`, whether or not it was refused. */
  enrolments = [];
  /** Problem codes, one for each of the next requests to enrol. */
  enrolRefusals = [];
  /** A problem code for every upgrade. */
  socketRefusal;
  identity = { role: "admin" };
  /** The token of each upgrade. */
  upgrades = [];
  heard = [];
  outcomes = new Map();
  started = new Map();
  /** By container, the answer to its latest update. */
  answers = new Map();
  heartbeatMs = 60_000;
  /** Stands in for the usual answer to a heartbeat. */
  intercept;
  socket;
  generation = 0;
  wanted = new Map();
  /** By container. */
  terms = new Map();
  /** The policy that goes with each set. */
  lending;
  /** How far this server's clock is ahead of the machine's. */
  clockLeadMs = 0;
  agents = [];
  #faults = [];
  #http = createServer((request, response) => this.#onRequest(request, response));
  #sockets = new WebSocketServer({ noServer: true });

  static async start() {
    const server = new MockServer();
    server.#http.on("upgrade", (...args) => server.#onUpgrade(...args)).listen(0, "127.0.0.1");
    await once(server.#http, "listening");
    server.url = `http://127.0.0.1:${server.#http.address().port}`;
    onTestFinished(() => server.#stop());
    return server;
  }

  options(fields = {}) {
    const capacity = { cpuMillis: 4000, memoryMiB: 4096, gpus: 0 };
    const identity = { cluster: "default", token: "join", name: "n", address: "127.0.0.1", personal: true };
    return { url: this.url, dataDir: join(this.dir, "data"), capacity, ...identity, ...fields };
  }

  async agent(fields?) {
    const agent = await startAgent(this.options(fields));
    this.agents.push(agent);
    return agent;
  }

  async readyAgent(fields?) {
    const agent = await this.agent(fields);
    await agent.ready;
    return agent;
  }

  launch(ids, command, { launch, ...fields } = {}) {
    const resources = { cpuMillis: 500, memoryMiB: 256, gpus: 0 };
    for (const [index, id] of [ids].flat().entries()) {
      const shared = {
        app: "a-1",
        tenant: "default",
        count: [ids].flat().length,
        resources,
        execution: "guaranteed",
        launch: { command, ...launch },
      };
      this.wanted.set(id, { order: { ...shared, ...fields, containers: [{ id, index }] } });
    }
    this.push();
  }

  release(id) {
    this.wanted.set(id, { stop: { id, reason: "released", message: "released" } });
    this.push();
  }

  now() {
    return Date.now() + this.clockLeadMs;
  }

  setTerms(id, terms) {
    this.terms.set(id, { id, ...terms });
    this.push();
  }

  push() {
    this.generation += 1;
    this.send({ wanted: this.set() });
  }

  set() {
    const ids = (matches) => [...this.wanted.keys()].filter((id) => matches(this.wanted.get(id)));
    const all = (field) => [...this.wanted.values()].flatMap((entry) => entry[field] ?? []);
    const lists = {
      starting: ids(({ order }) => order),
      running: ids(({ running }) => running),
      stopping: all("stop"),
    };
    const { generation, lending, hasStrays, fault } = this;
    return { generation, ...lists, launches: all("order"), terms: [...this.terms.values()], lending, hasStrays, fault };
  }

  send(orders) {
    this.socket?.send(JSON.stringify({ v: 1, now: this.now(), heartbeatMs: this.heartbeatMs, ...orders }));
  }

  answer({ seq, holding, machine, containers = [] }) {
    if (holding) this.hasStrays = holding.some((id) => !this.wanted.has(id));
    if (machine) this.fault = machine.fault;
    for (const status of containers) {
      if (status.update) this.answers.set(status.id, status.update);
      if (status.update && status.update.id === this.terms.get(status.id)?.update?.id)
        delete this.terms.get(status.id).update;
      if (status.startedAt) this.started.set(status.id, status);
      if (status.outcome) this.outcomes.set(status.id, status);
      if (status.outcome) this.terms.delete(status.id);
      if (status.outcome) this.wanted.delete(status.id);
      else if (this.wanted.get(status.id)?.order) this.wanted.set(status.id, { running: true });
      this.generation += 1;
    }
    this.send({ seq, wanted: holding || machine || containers.length > 0 ? this.set() : undefined });
  }

  async finished(id) {
    await expect.poll(() => this.outcomes.has(id)).toBe(true);
    return this.outcomes.get(id);
  }

  /** Gives the denial, if there is one. */
  async update(id, update) {
    this.setTerms(id, { update });
    await expect.poll(() => this.answers.get(id)?.id).toBe(update.id);
    return this.answers.get(id).denied;
  }

  async running(id) {
    await expect.poll(() => this.started.has(id)).toBe(true);
    return this.started.get(id);
  }

  async read(container, fields = {}) {
    const id = crypto.randomUUID();
    this.send({ reads: [{ id, container, stream: "stdout", offset: 0, waitMs: 0, ...fields }] });
    const find = () => this.heard.flatMap(({ chunks = [] }) => chunks).find(({ read }) => read === id);
    await expect.poll(find).toBeDefined();
    const { offset, size, state, data } = find();
    return { offset, size, state, text: Buffer.from(data, "base64").toString() };
  }

  async output(id, command, fields?) {
    this.launch(id, command, fields);
    await this.finished(id);
    return (await this.read(id)).text;
  }

  async #onRequest(request, response) {
    if (request.method === "GET") return response.end(JSON.stringify(this.identity));
    this.enrolments.push({ key: request.headers["idempotency-key"], request: Enrolment.parse(await json(request)) });
    const refusal = this.enrolRefusals.shift();
    if (refusal) return response.writeHead(problem(refusal).status).end(JSON.stringify(problem(refusal)));
    this.socketRefusal = undefined;
    response.writeHead(201).end(JSON.stringify({ id: "n-1", token: `node-${this.enrolments.length}` }));
  }

  #onUpgrade(request, stream, head) {
    this.upgrades.push(request.headers.authorization.replace("Bearer ", ""));
    stream.on("error", () => undefined);
    if (this.socketRefusal) {
      const refusal = problem(this.socketRefusal);
      return stream.end(`HTTP/1.1 ${refusal.status} No\r\nConnection: close\r\n\r\n${JSON.stringify(refusal)}`);
    }
    this.#sockets.handleUpgrade(request, stream, head, (socket) => {
      this.socket = socket;
      socket.on("message", (data) => {
        const heartbeat = JSON.parse(data);
        const { error } = Heartbeat.safeParse(heartbeat);
        if (error || data.length > LIMITS.requestBytes) this.#faults.push(error?.message ?? "too large");
        this.heard.push(heartbeat);
        if (heartbeat.seq !== undefined) (this.intercept ?? this.answer).call(this, heartbeat);
      });
    });
  }

  /** Removing the node is what ends its containers. */
  async #stop() {
    const last = this.agents.at(-1);
    if (last?.running() > 0) {
      this.socketRefusal = "node-removed";
      this.socket.close(CLOSE.removed);
      await last.done.catch(() => undefined);
    }
    for (const agent of this.agents) await agent.stop();
    for (const socket of this.#sockets.clients) socket.terminate();
    this.#http.close().closeAllConnections();
    expect(this.#faults).toEqual([]);
  }
}
