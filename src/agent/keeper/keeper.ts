/**
 * The parent of every container. Only a parent learns an exit code, so this runs in a process of its own, which goes
 * on while the agent is restarted.
 */
import { basename, join } from "node:path";
import { isUnanswered } from "../../core/node/reconcile.ts";
import type { Sample, StopOrder, Terms } from "../../protocol/schemas/agent.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { FORMAT, type Layout } from "../data-directory.ts";
import type { Changes, Denial, Interval, Start } from "../driver.ts";
import { Deadlines } from "./deadlines.ts";
import { Directories } from "./directories.ts";
import { Enclosures } from "./enclosures.ts";
import { Fitness, mostContainers } from "./fitness.ts";
import { Journal } from "./journal.ts";
import { type Failure, Launcher, type Pending } from "./launcher.ts";
import type { Greeting, Update } from "./messages.ts";
import type { ProcessTable } from "./process-table.ts";
import { Records } from "./records.ts";
import { Run } from "./run.ts";
import { Sampler } from "./sampler.ts";

const DEFAULT_STOP_GRACE_MS = 10_000;
/** Starting a process blocks, so a long queue takes turns with exits, output and orders. */
const LAUNCHES_PER_STEP = 16;
const LOOK_AGAIN_MS = 5;

export class Keeper {
  readonly #journal: Journal;
  readonly #records: Records;
  readonly #deadlines: Deadlines;
  readonly #directories: Directories;
  readonly #launcher: Launcher;
  readonly #enclosures: Enclosures;
  readonly #fitness: Fitness;
  readonly #mostRuns = mostContainers();
  readonly #table: ProcessTable;
  readonly #sampler: Sampler;
  readonly #publish: (update: Update) => void;
  readonly #queue = new Map<string, Pending>();
  readonly #runs = new Map<string, Run>();
  readonly #stops = new Map<Run, StopOrder>();
  readonly #withOutput = new Set<string>();
  /** Runs that are new, doomed or of a new type, and so need a look before the next sample. */
  readonly #watched = new Set<Run>();
  #isStepDue = false;
  #lookTimer: NodeJS.Timeout | undefined;

  constructor(layout: Layout, table: ProcessTable, publish: (update: Update) => void) {
    this.#journal = new Journal(layout.journal);
    this.#records = new Records(this.#journal, (error) => this.#fitness.onError(error));
    this.#deadlines = new Deadlines(this.#records, {
      stop: (order) => this.#stop(order),
      endGrace: (id) => this.#endGrace(id),
    });
    this.#directories = new Directories(layout);
    this.#fitness = new Fitness(() => [layout.keeper, layout.logs, ...this.#directories.roots]);
    this.#enclosures = new Enclosures(table);
    this.#launcher = new Launcher(layout, this.#directories, this.#enclosures, (id) => {
      this.#withOutput.add(id);
      this.#wake();
    });
    this.#table = table;
    this.#sampler = new Sampler(table, {
      look: () => {
        const runs = [...this.#runs.values()];
        this.#look(runs);
        return runs;
      },
      lending: () => this.#journal.lending,
      onSample: (sample, interval) => this.#onSample(sample, interval),
    });
    this.#publish = (update) => publish({ ...update, fault: this.#fitness.fault });
    this.#fitness.check();
    this.#recover();
    this.#look([]);
  }

  get hasContainers(): boolean {
    return this.#journal.records.values().some(({ state }) => state !== "finished");
  }

  get isTidying(): boolean {
    return this.#directories.isBusy;
  }

  get isSaved(): boolean {
    return this.#records.isSaved;
  }

  greeting(): Greeting {
    const { generation, lending, records } = this.#journal;
    const { fault } = this.#fitness;
    return {
      format: FORMAT,
      generation,
      lending,
      records: [...records.values()],
      sample: this.#sampler.meter.latest,
      fault,
    };
  }

  apply({ generation, start, stop, terms, clockLeadMs, forget, lending, progress }: Changes): void {
    this.#journal.generation = generation;
    if (lending !== undefined) this.#journal.lending = lending;
    if (progress !== undefined) this.#runs.get(progress.id)?.follow(progress);
    for (const id of forget) if (this.#records.isFinished(id)) this.#journal.forget(id);
    if (start.length > 0) this.#accept(start);
    for (const order of stop) this.#stop(order);
    for (const own of terms) {
      this.#deadlines.set(own, clockLeadMs);
      this.#update(own);
    }
    this.#records.save();
    this.#wake();
  }

  close(): void {
    this.#directories.close();
  }

  /** An earlier keeper's containers can no longer be waited for, and their output has nowhere to go. */
  #recover(): void {
    const live = [...this.#journal.records.values()].filter((record) => record.state !== "finished");
    for (const record of live) {
      const run = new Run(record.id, this.#enclosures.adopt(record), record.allotment);
      run.doom({ reason: "node-lost", message: "the machine restarted, or the agent's keeper process was killed" });
      run.onExit({});
      this.#runs.set(run.id, run);
      this.#watch(run);
    }
    this.#directories.removeAllBut(live.map(({ dir }) => dir));
  }

  /** An id is on disk before its process can exist, so that no crash leads to a second start. */
  #accept(starts: Start[]): void {
    const fresh = new Map(starts.flatMap((start) => start.containers.map((own) => [own.id, { start, ...own }])));
    for (const id of fresh.keys()) if (this.#journal.records.has(id)) fresh.delete(id);
    try {
      for (const { id, env, ports, gpus, start } of fresh.values()) {
        const dir = this.#directories.pick(id, start.user);
        const allotment = { resources: start.resources, execution: start.execution };
        const group = start.subtree && join(start.subtree, basename(dir));
        this.#journal.put({ id, state: "accepted", ports, gpus, allotment, dir, user: start.user, group });
        this.#queue.set(id, { env, start });
      }
      this.#journal.commit();
    } catch (error) {
      for (const id of fresh.keys()) this.#fail(id, { ofMachine: error });
    }
  }

  #stop(order: StopOrder): void {
    const { id, reason, message } = order;
    const record = this.#records.live(id);
    if (this.#records.isFinished(id) || record?.stop !== undefined) return;
    const run = this.#runs.get(id);
    if (run === undefined) {
      this.#finish(id, { reason, message });
    } else {
      // A stop ends a pause.
      if (record?.allotment.paused) this.#records.announce(id, { stop: order });
      else this.#records.amend(id, { stop: order });
      this.#stops.set(run, order);
      this.#wake();
    }
  }

  #endGrace(id: string): void {
    const run = this.#runs.get(id);
    if (run === undefined) return;
    run.endGrace();
    this.#watch(run);
  }

  /** One that comes while another is being applied is sent again, as the answer to that one is a change. */
  #update({ id, update }: Terms): void {
    const record = this.#records.live(id);
    const run = this.#runs.get(id);
    if (record === undefined || !isUnanswered(record, update) || run?.isChanging) return;
    const allotment = { resources: update.resources, execution: update.execution, paused: update.paused };
    const answer = (denied: Denial | undefined): void => {
      this.#records.announce(id, { update: { id: update.id, denied }, ...(denied === undefined && { allotment }) });
      if (run?.needsRanking && this.#runs.has(id)) this.#watched.add(run);
      this.#wake();
    };
    if (update.resources.gpus !== (record.gpus?.length ?? 0))
      answer({ code: "not-applied", message: "the GPUs of a container cannot change once it is launched" });
    else if (update.paused && record.stop !== undefined)
      answer({ code: "not-applied", message: "it is being stopped" });
    else if (run === undefined) answer(undefined);
    else void run.change(allotment).then(answer);
  }

  #launch(id: string, pending: Pending): void {
    this.#queue.delete(id);
    const record = this.#records.live(id);
    if (record === undefined) return;
    if (this.#runs.size >= this.#mostRuns) {
      this.#fail(id, { ofMachine: { code: "EMFILE" } });
      return;
    }
    const startedAt = Date.now();
    const launched = this.#launcher.launch(pending, record, (failure) => this.#fail(id, failure));
    if (launched === undefined) return;
    const run = new Run(id, launched.enclosure, record.allotment, {
      leader: launched.pid,
      output: launched.output,
      table: this.#table,
      maxProcesses: pending.start.maxProcesses,
      stopGraceMs: pending.start.launch.stopGraceMs ?? DEFAULT_STOP_GRACE_MS,
    });
    launched.child.on("exit", (exitCode, signal) => {
      run.onExit(signal ? { signal } : { exitCode: exitCode ?? undefined });
      this.#watch(run);
    });
    for (const { source } of launched.output) source.on("close", () => this.#wake());
    this.#runs.set(id, run);
    this.#watched.add(run);
    this.#records.amend(id, { state: "running", startedAt });
  }

  /** `pressure` is not held against the work, so it runs again without spending a retry. */
  #fail(id: string, failure: Failure): void {
    if ("message" in failure) this.#finish(id, { reason: "launch-failed", ...failure });
    else this.#finish(id, { reason: "pressure", message: `not started: ${this.#fitness.onError(failure.ofMachine)}` });
  }

  #finish(id: string, outcome: Outcome): void {
    if (this.#records.isFinished(id)) return;
    const dir = this.#records.live(id)?.dir;
    this.#records.finish(id, outcome);
    this.#queue.delete(id);
    this.#deadlines.clear(id);
    if (dir !== undefined) this.#directories.remove(dir);
    this.#wake();
  }

  #watch(run: Run): void {
    this.#watched.add(run);
    this.#wake();
  }

  /** Everything that happens in one turn of the event loop shares one look, one write and one update. */
  #wake(): void {
    if (this.#isStepDue) return;
    this.#isStepDue = true;
    setImmediate(() => {
      this.#isStepDue = false;
      this.#step();
    });
  }

  #step(): void {
    this.#records.writeStatuses();
    for (const [id, pending] of this.#queue.entries().take(LAUNCHES_PER_STEP)) this.#launch(id, pending);
    if (this.#queue.size > 0) this.#wake();
    if (this.#watched.size > 0 || this.#stops.size > 0) this.#tend();
    this.#records.save();
    const records = this.#records.takeChanged();
    if (records.length === 0 && this.#withOutput.size === 0) return;
    this.#publish({ records: records.length > 0 ? records : undefined, output: [...this.#withOutput] });
    this.#withOutput.clear();
  }

  #tend(): void {
    const isComplete = this.#look([...this.#watched, ...this.#stops.keys()]);
    for (const [run, order] of this.#stops) run.stop(order, () => this.#watch(run));
    this.#stops.clear();
    for (const run of this.#watched) {
      run.linger(isComplete);
      if (run.isDoomed) this.#end(run, isComplete);
      if (run.isDoomed || run.hasJustExited) continue;
      run.rank();
      this.#sampler.notice(run);
      const { tree } = run.enclosure;
      const leader = tree?.members.get(tree.leader ?? 0);
      if (leader !== undefined) this.#records.amend(run.id, { leader: { pid: leader.pid, birth: leader.birth } });
      this.#watched.delete(run);
    }
    clearTimeout(this.#lookTimer);
    if (this.#watched.size > 0) this.#lookTimer = setTimeout(() => this.#wake(), LOOK_AGAIN_MS);
  }

  #end(run: Run, isLookComplete: boolean): void {
    run.kill();
    const outcome = run.conclude(isLookComplete);
    if (outcome === undefined) return;
    run.enclosure.close();
    this.#sampler.meter.onEnd(run);
    this.#runs.delete(run.id);
    this.#watched.delete(run);
    this.#finish(run.id, outcome);
  }

  #look(runs: Run[]): boolean {
    return this.#enclosures.look(runs.map(({ enclosure }) => enclosure));
  }

  #onSample(sample: Sample, interval: Interval): void {
    if (!this.#records.isSaved) this.#records.save();
    this.#fitness.check();
    this.#publish({ sample, interval });
    for (const run of this.#runs.values()) if (run.isDoomed || run.isLingering) this.#watch(run);
    this.#records.writeStatuses();
  }
}
