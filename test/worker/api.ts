/** A cluster of its own for each test, reached through the Worker. Every reply is checked against its schema. */
import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, onTestFinished } from "vitest";
import { ROUTES } from "../../src/protocol/routes.ts";
import { Orders } from "../../src/protocol/schemas/agent.ts";
import { ProblemReply } from "../../src/protocol/schemas/common.ts";
import worker, { trace } from "./traced-worker.ts";

export const LAUNCH = { command: ["work"] };
export const SLOT = { cpuMillis: 1000, memoryMiB: 1024 };
export const exited = (exitCode = 0) => ({ reason: "exited", exitCode, message: `exited with code ${exitCode}` });

export async function newCluster(config = {}) {
  const api = new Api(`test-${crypto.randomUUID()}`);
  await api.ok("PUT /config", config);
  trace.calls.length = 0;
  onTestFinished(() => {
    trace.intercept = () => undefined;
  });
  return api;
}

export class Api {
  env = env;

  constructor(name, token = env.HEDDLE_SECRET) {
    this.name = name;
    this.token = token;
  }

  as(token) {
    return Object.assign(new Api(this.name), { token, env: this.env });
  }

  /** `line` is such as "POST /apps". */
  fetch(line, body, headers) {
    const [method, path] = line.split(" ");
    const authorization = this.token === undefined ? {} : { Authorization: `Bearer ${this.token}` };
    const text =
      body === undefined || typeof body === "string" || body instanceof ReadableStream ? body : JSON.stringify(body);
    const init = { method, body: text, headers: { ...authorization, ...headers } };
    return worker.fetch(new Request(`http://heddle.test/v1/clusters/${this.name}${path}`, init), this.env);
  }

  async call(line, body, headers) {
    const response = await this.fetch(line, body, headers);
    const { status } = response;
    const schema = status >= 400 ? ProblemReply : routeOf(line).reply;
    if (typeof schema === "string") {
      response.webSocket?.accept();
      return { status, headers: response.headers, body: status === 101 ? undefined : await response.text() };
    }
    const json = await response.json();
    schema.parse(json);
    return { status, headers: response.headers, body: json };
  }

  async ok(line, body, headers) {
    const reply = await this.call(line, body, headers);
    expect(reply.status, JSON.stringify(reply.body)).toBeLessThan(300);
    return reply.body;
  }

  /** Such as "404 not-found". */
  async refusal(line, body, headers) {
    const reply = await this.call(line, body, headers);
    return `${reply.status} ${reply.body?.code}`;
  }

  async all(path) {
    const items = [];
    for (let cursor = ""; cursor !== undefined; ) {
      const page = await this.ok(`GET ${path}${cursor && `${path.includes("?") ? "&" : "?"}cursor=${cursor}`}`);
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  }

  async withRole(request) {
    return this.as((await this.ok("POST /tokens", request)).token);
  }

  async job(count = 1, fields = {}, ask = {}) {
    return (
      await this.ok("POST /apps", { name: "job", asks: [{ name: "main", count, launch: LAUNCH, ...ask }], ...fields })
    ).id;
  }

  /** An application with a registered outside master. */
  async master(fields = {}) {
    const { id } = await this.ok("POST /apps", { name: "outside", ...fields });
    const master = this.as((await this.ok(`POST /apps/${id}/attempts`)).token);
    return Object.assign(master, { app: id, allocate: (body) => master.ok(`POST /apps/${id}/allocate`, body) });
  }

  async enrol(name, slots = 4, fields = {}) {
    const capacity = { cpuMillis: slots * SLOT.cpuMillis, memoryMiB: slots * SLOT.memoryMiB };
    const { id, token } = await this.ok("POST /nodes", { name, capacity, ...fields });
    return new Machine(this.as(token), name, id);
  }

  async httpNode(name, slots, fields) {
    const machine = await this.enrol(name, slots, fields);
    await machine.heartbeat();
    return machine;
  }

  async socketNode(name, slots, fields) {
    const machine = await this.enrol(name, slots, fields);
    await machine.connect();
    return machine;
  }

  async stateOf(node) {
    return (await this.ok(`GET /nodes/${node}`)).state;
  }

  get coordinator() {
    return env.COORDINATOR.getByName(this.name);
  }

  evict() {
    return evictDurableObject(this.coordinator);
  }

  sql(query) {
    return runInDurableObject(this.coordinator, (_object, { storage }) => storage.sql.exec(query).toArray());
  }

  async rows(table) {
    return (await this.sql(`SELECT count(*) AS rows FROM ${table}`))[0].rows;
  }
}

function routeOf(line) {
  const [method, path] = line.split(/[ ?]/);
  const matches = (route) => new RegExp(`^${route.path.replace(/\{\w+\}/, "[^/]+")}/?$`).test(path);
  return Object.values(ROUTES).find((route) => route.method === method && matches(route));
}

/** The agent's end of the protocol, driven by hand. */
class Machine {
  /** Every message from the socket, and the newest wanted set among them. */
  received = [];
  wanted;
  closedWith;
  onOrders = () => undefined;
  #seq = 0;
  #waiting = new Map();

  constructor(api, name, id) {
    Object.assign(this, { api, name, id });
  }

  get object() {
    return env.NODE.getByName(this.id);
  }

  heartbeat(message = {}) {
    return this.api.ok(`POST /nodes/${this.name}/heartbeat`, message);
  }

  async connect(hello = { holding: [] }) {
    const { webSocket } = await this.api.fetch(`GET /nodes/${this.name}/socket`, undefined, { Upgrade: "websocket" });
    this.socket = webSocket;
    webSocket.accept();
    webSocket.addEventListener("message", ({ data }) => {
      const orders = Orders.parse(JSON.parse(data));
      this.received.push(orders);
      if (orders.wanted?.generation >= (this.wanted?.generation ?? 0)) this.wanted = orders.wanted;
      this.#waiting.get(orders.seq)?.(orders);
      this.onOrders(orders);
    });
    webSocket.addEventListener("close", ({ code }) => {
      this.closedWith = code;
    });
    return this.send(hello);
  }

  /** Resolves with the reply. */
  send(message = {}) {
    const seq = ++this.#seq;
    this.socket.send(JSON.stringify({ seq, ...message }));
    return new Promise((resolve) => this.#waiting.set(seq, resolve));
  }

  /** From now on, whatever it is told to start ends at once. */
  runEverything() {
    const reported = new Set();
    this.onOrders = ({ wanted }) => {
      const fresh = (wanted?.starting ?? []).filter((id) => reported.size < reported.add(id).size);
      if (fresh.length > 0)
        void this.send({ containers: fresh.map((id) => ({ id, startedAt: Date.now(), outcome: exited() })) });
    };
    this.onOrders(this);
  }
}
