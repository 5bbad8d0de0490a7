/**
 * A cluster for scenarios. It drives the core as the coordinator does, checks the invariants after every step, and
 * keeps only what was committed, so that `restart` shows what a crash would leave.
 */
import { expect } from "vitest";
import { allocateAsOperator } from "../../../src/core/cluster/apps/allocate.ts";
import { conclude } from "../../../src/core/cluster/apps/apps.ts";
import { submit } from "../../../src/core/cluster/apps/submit.ts";
import { replay } from "../../../src/core/cluster/changes.ts";
import { configure } from "../../../src/core/cluster/configure.ts";
import { checkInvariants } from "../../../src/core/cluster/invariants.ts";
import { roomOn } from "../../../src/core/cluster/ledger/room.ts";
import { enrol, removeNode } from "../../../src/core/cluster/nodes/nodes.ts";
import { onReceipt, onReport } from "../../../src/core/cluster/nodes/reports.ts";
import { applyChange, previewChange, resizing } from "../../../src/core/cluster/nodes/shrink.ts";
import { noticeCall } from "../../../src/core/cluster/nodes/silence.ts";
import { takeWanted } from "../../../src/core/cluster/nodes/wanted.ts";
import { emptySnapshot } from "../../../src/core/cluster/records.ts";
import { explain } from "../../../src/core/cluster/scheduling/explain.ts";
import { restore } from "../../../src/core/cluster/snapshot.ts";
import { advance, nextStepAt, settle, takeChanges } from "../../../src/core/cluster/step.ts";
import { appView, containerView, eventView, queueViews } from "../../../src/core/cluster/views.ts";
import { appSerial, containerSerial } from "../../../src/protocol/ids.ts";
import { isRefusal } from "../../../src/protocol/problems.ts";
import { Event } from "../../../src/protocol/schemas/events.ts";
import { Explanation } from "../../../src/protocol/schemas/explain.ts";
import { ShrinkPlan } from "../../../src/protocol/schemas/shrink.ts";
import { parseCpu, parseDuration, parseMemory } from "../../../src/protocol/units.ts";

export const LAUNCH = { command: ["work"] };

/** "2cpu 4Gi 1gpu 2licence". What is left out is none. */
export function size(text) {
  const resources = { cpuMillis: 0, memoryMiB: 0, gpus: 0 };
  for (const part of text.split(" ")) {
    const [, amount, unit] = /^([\d.]+)(\D+)$/.exec(part);
    if (unit === "cpu") resources.cpuMillis = parseCpu(amount).value;
    else if (unit === "gpu") resources.gpus = Number(amount);
    else if (unit === "Gi" || unit === "Mi") resources.memoryMiB = parseMemory(part).value;
    else resources.extra = { ...resources.extra, [unit]: Number(amount) };
  }
  return resources;
}

export const leaseFor = (duration, onExpiry) => ({ durationMs: parseDuration(duration).value, onExpiry });

export function given({ nodes = {}, ...config } = {}) {
  const scenario = new Scenario();
  expect(scenario.configure(config)).toBeUndefined();
  for (const [name, node] of Object.entries(nodes)) scenario.addNode(name, node);
  return scenario;
}

class Scenario {
  now = 1_800_000_000_000;
  state = restore(emptySnapshot(), this.now);
  /** Every event so far, by application id, as the API shows it. */
  log = new Map();
  launches = new Map();
  isChecked = true;
  /** Otherwise each step is also a call to the API, as in a cluster that is in use. */
  isApiDown = false;
  #stored = emptySnapshot();
  #unread = new Map();
  #names = new Map();
  #finished = new Map();
  #epochs = new Map();
  #silent = new Set();

  step(operation = () => undefined) {
    const { state } = this;
    advance(state, this.now);
    if (!this.isApiDown) noticeCall(state);
    const result = operation(state);
    settle(state);
    this.#commit();
    if (this.isChecked) expect(checkInvariants(state)).toEqual([]);
    return result;
  }

  #commit() {
    const changes = takeChanges(this.state);
    if (changes === undefined) return;
    const parts = [[...changes.writes.values()], [...changes.runs.values()], [...changes.containers.values()]];
    replay(this.#stored, ...JSON.parse(JSON.stringify(parts)));
    this.#stored.serials = { ...this.state.serials };
    for (const [id, body] of changes.launches) {
      if (body === null) this.launches.delete(id);
      else this.launches.set(id, body);
    }
    for (const app of changes.finishedApps) this.#finished.set(appSerial(app.id), app);
    for (const { app, firstCursor, events } of changes.runs.values()) {
      const log = this.log.get(app) ?? [];
      expect(firstCursor).toBe(log.length + 1);
      for (const [i, event] of events.entries())
        log.push(Event.parse(JSON.parse(JSON.stringify(eventView(event, firstCursor + i)))));
      this.log.set(app, log);
    }
  }

  stored() {
    return structuredClone(this.#stored);
  }

  /** Forgets all that is in memory, and comes back after `outage`. */
  restart(outage = "0s") {
    this.now += parseDuration(outage).value;
    this.state = restore(this.stored(), this.now);
    this.step();
  }

  /** Time passes, with each deadline met on the dot and each overdue node asked again. */
  wait(duration) {
    const until = this.now + parseDuration(duration).value;
    let steps = 0;
    do {
      expect(steps++, "steps without end").toBeLessThan(20_000);
      this.now = Math.min(Math.max(nextStepAt(this.state), this.now), until);
      this.step();
      for (const { record, suspect } of [...this.state.nodes.values()]) {
        if (suspect) this.step((state) => onReceipt(state, record.id, this.#liveness(record.name)));
      }
    } while (this.now < until || nextStepAt(this.state) <= this.now);
  }

  /** Queues by path, as the API shows them. */
  queue(path) {
    const [tenant] = path.split("/");
    return queueViews(this.state, this.state.root.children.get(tenant)).find((queue) => queue.path === path);
  }

  explain(name) {
    return Explanation.parse(explain(this.state, this.liveApp(name)));
  }

  configure(document) {
    return this.step((state) => configure(state, document));
  }

  addNode(name, node) {
    const { capacity, allowed = "*", ...rest } = typeof node === "string" ? { capacity: node } : node;
    const id = `id-${this.state.serials.node}`;
    const result = this.step((state) => enrol(state, id, { name, capacity: size(capacity), ...rest }, allowed));
    if (isRefusal(result)) return result;
    this.#epochs.set(name, 1);
    this.#silent.delete(name);
    return this.report(name);
  }

  node(name) {
    return this.state.nodesByName.get(name);
  }

  removeNode(name) {
    this.step((state) => removeNode(state, this.node(name)));
  }

  #liveness(name) {
    return { epoch: this.#epochs.get(name), alive: !this.#silent.has(name) };
  }

  /** The node's agent speaks, which also ends its silence. */
  report(name, news = {}) {
    if (this.#silent.delete(name)) this.#epochs.set(name, this.#epochs.get(name) + 1);
    this.step((state) => onReport(state, this.node(name), { ...this.#liveness(name), ...news }));
  }

  silence(name) {
    if (this.#silent.has(name)) return;
    this.#silent.add(name);
    this.#epochs.set(name, this.#epochs.get(name) + 1);
    this.step((state) => onReport(state, this.node(name), this.#liveness(name)));
  }

  /** What the node would be sent now. */
  wanted(name) {
    return takeWanted(this.state, this.node(name), (id) => this.launches.get(id)).set;
  }

  /** Every agent that can be reached starts what it should, applies updates, and confirms what it should stop. */
  agents() {
    for (let busy = true; busy; ) {
      busy = false;
      for (const name of [...this.state.nodesByName.keys()].filter((node) => !this.#silent.has(node))) {
        const { starting, stopping, terms = [] } = this.wanted(name);
        const containers = [
          ...starting.map((id) => ({ id, startedAt: this.now })),
          ...terms.filter(({ update }) => update).map(({ id, update }) => ({ id, update: { id: update.id } })),
          ...terms
            .filter(({ lease }) => lease?.renewal)
            .map(({ id, lease }) => ({ id, renewal: { id: lease.renewal } })),
          ...stopping.map(({ id, reason, message }) => ({ id, outcome: { reason, message } })),
        ];
        if (containers.length > 0) this.report(name, { containers });
        busy ||= containers.length > 0;
      }
    }
  }

  exit(id, exitCode = 0) {
    const outcome = { reason: "exited", exitCode, message: `exited with code ${exitCode}` };
    this.report(this.container(id).node, { containers: [{ id, startedAt: this.now, outcome }] });
  }

  /** Scenarios call an application by its name. */
  submit(name, { tenant = "default", ...fields } = {}) {
    const app = this.step((state) => submit(state, tenant, structuredClone({ name, ...fields })));
    if (isRefusal(app)) return app;
    this.#names.set(name, app.record.id);
    return undefined;
  }

  /** A job of one ask, with its containers running. Gives those that were granted. */
  run(name, count, resources, { ask, ...fields } = {}) {
    const asks = [{ name: "main", count, resources: size(resources), launch: LAUNCH, ...ask }];
    expect(this.submit(name, { asks, ...fields })).toBeUndefined();
    this.agents();
    this.events(name);
    return this.live(name);
  }

  allocate(name, request) {
    return this.step((state) => allocateAsOperator(state, this.liveApp(name), JSON.parse(JSON.stringify(request))));
  }

  /** `target` is such as "3cpu", "opportunistic" or "guaranteed 2cpu 1Gi". Dimensions that it leaves out stay. */
  update(id, target, fields = {}) {
    const [execution] = /guaranteed|opportunistic/.exec(target) ?? [];
    const amounts = target.replace(/guaranteed|opportunistic/, "").trim();
    const named = { cpuMillis: /cpu/, memoryMiB: /[GM]i/, gpus: /gpu/, extra: /licence/ };
    const resources = amounts
      ? Object.fromEntries(Object.entries(size(amounts)).filter(([key]) => named[key].test(amounts)))
      : undefined;
    return this.allocate(this.nameOf(id), { update: [{ container: id, resources, execution, ...fields }] });
  }

  /** The node's agent expects each of its running containers to use `part` of its size, and the rest of the machine `system`. */
  measure(name, part, { system = "0cpu", lendsMemory = true, cold = [] } = {}) {
    const usage = ({ cpuMillis, memoryMiB }, times) => ({
      cpuMillis: Math.round(cpuMillis * times),
      memoryMiB: Math.round(memoryMiB * times),
    });
    const warm = this.holding(name).filter((id) => !cold.includes(id));
    const containers = warm.map((id) => ({
      id,
      ...usage(this.container(id).resources, part[id] ?? part.rest ?? part),
    }));
    this.report(name, { forecast: { system: usage(size(system), 1), lendsMemory, containers } });
  }

  renew(id, lease, fields) {
    return this.allocate(this.nameOf(id), {
      update: [{ container: id, lease: lease === "forever" ? lease : leaseFor(lease), ...fields }],
    });
  }

  /** `change` is a size, "drain" or "undrain". Gives the plan. */
  shrink(name, change, deadline, dryRun = false) {
    return this.step((state) => {
      const node = this.node(name);
      const what = change.endsWith("drain") ? { isDraining: change === "drain" } : resizing(node, size(change));
      const plan = (dryRun ? previewChange : applyChange)(
        state,
        node,
        what,
        deadline && this.now + parseDuration(deadline).value,
      );
      return ShrinkPlan.parse(JSON.parse(JSON.stringify(plan)));
    });
  }

  release(id) {
    return this.allocate(this.nameOf(id), { release: [id] });
  }

  /** Of the container's application. */
  nameOf(id) {
    return this.state.apps.get(appSerial(this.container(id).app)).record.name;
  }

  /** What is neither granted as guaranteed nor held. */
  free(node) {
    return roomOn(this.node(node), "guaranteed");
  }

  cancel(name) {
    this.step((state) => conclude(state, this.liveApp(name), "cancelled"));
  }

  liveApp(name) {
    return this.state.apps.get(this.#names.get(name));
  }

  app(name) {
    return this.#finished.get(this.#names.get(name)) ?? appView(this.liveApp(name));
  }

  container(id) {
    return containerView(this.state.containers.get(containerSerial(id)));
  }

  live(name) {
    return [...(this.liveApp(name)?.containers ?? [])].map((id) => `c-${id}`);
  }

  holding(node) {
    return [...this.node(node).containers].map((id) => `c-${id}`);
  }

  /** The names of the nodes that its live containers are on. */
  where(name) {
    return this.live(name).map((id) => this.container(id).node);
  }

  /** Those since the last call, in short. */
  events(name) {
    const id = this.#names.get(name);
    const log = this.log.get(id) ?? [];
    const unread = log.slice(this.#unread.get(id) ?? 0);
    this.#unread.set(id, log.length);
    return unread.map(({ type, container, code, item, node, state }) =>
      [type, item === undefined && container?.id, container?.outcome?.reason, code, item, node, state]
        .filter(Boolean)
        .join(" "),
    );
  }
}
