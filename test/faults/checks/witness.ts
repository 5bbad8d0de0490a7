/** Holds the books against what really runs, whenever either changes. */
import { chargeOf, sizeOf } from "../../../src/core/cluster/ledger/account.ts";
import type { Container } from "../../../src/core/cluster/records.ts";
import { MASTER_ASK } from "../../../src/protocol/ids.ts";
import { succeeded } from "../../../src/protocol/outcomes.ts";
import { add, equal, fits, NOTHING, type Resources } from "../../../src/protocol/resources.ts";
import type { StopOrder } from "../../../src/protocol/schemas/agent.ts";
import type { Process } from "../fleet/process.ts";
import { PLATFORM_SKEW_MS } from "../platform/object-host.ts";
import { brief, run } from "../run.ts";
import { world } from "../world.ts";
import { PROMISES } from "./promises.ts";

/** A deadline is set by one object's clock, and sent with the time by another's. */
const SLACK_MS = 2 * PLATFORM_SKEW_MS;

/** The earliest instants at which the machine may have been told to stop a container by itself. */
interface Deadlines {
  readonly inForce: number;
  readonly leaseAt: number;
  readonly evictionAt: number;
}

export class Witness {
  /** Every one that there has been, by its container. */
  readonly processes = new Map<number, Process>();
  readonly live = new Set<Process>();
  readonly #deadlines = new Map<number, Deadlines>();
  readonly #succeeded = new Map<string, Process>();

  hasSucceeded(task: string): boolean {
    return this.#succeeded.has(task);
  }

  onStart(process: Process): void {
    const { id, serial, task, machine, env } = process;
    const container = world.books.containers.get(serial);
    if (this.processes.has(serial)) run.violate(PROMISES.once, `${id} was started a second time`);
    this.processes.set(serial, process);
    if (container === undefined) {
      run.violate(PROMISES.durable, `${id} was started before its grant was committed`);
      return;
    }
    const booked = `app-${container.app}/${container.ask}/${container.index} on ${container.host.name}`;
    if (booked !== `${task} on ${machine.name}`)
      run.violate(PROMISES.durable, `${id} is booked as ${booked}, and runs as ${task} on ${machine.name}`);
    const tenant = world.books.apps.get(container.app)?.tenant ?? "";
    if (env.USER !== tenant || machine.spec.tenants?.includes(tenant) === false)
      run.violate(PROMISES.isolation, `${id} of ${tenant} runs as ${env.USER} on ${machine.name}`);
    const twin = this.live.values().find((other) => other.task === task && !isLost(other.serial));
    if (twin !== undefined && !isLost(serial)) run.violate(PROMISES.index, `${task} runs as ${twin.id} and as ${id}`);
    const done = this.#succeeded.get(task);
    const mayRunAgain = env.HEDDLE_PEERS !== undefined || container.ask === "service";
    if (done !== undefined && !mayRunAgain && !isLost(done.serial) && !isLost(serial))
      run.violate(PROMISES.once, `${task} succeeded as ${done.id}, and runs again as ${id}`);
    if (env.HEDDLE_PEERS !== undefined) run.count("gang member started");
    if (container.ask === "service" && container.failures > 0) run.count("service restarted");
    this.live.add(process);
    this.onChange(process);
  }

  onChange(process: Process): void {
    const { id, serial, machine, env, allotment } = process;
    this.#checkCharge(process);
    if (isLost(serial)) return;
    const neighbours = [...this.live].filter((other) => other.machine === machine);
    if (!fits(sum(neighbours), machine.capacity)) run.count("machine oversubscribed");
    if (allotment.execution !== "guaranteed") return;
    const used = sum(neighbours.filter(isGuaranteed));
    if (!fits(used, machine.capacity))
      run.violate(PROMISES.capacity, `with ${id}, ${machine.name} runs guaranteed work of ${brief(used)}`);
    const own = [...this.live].filter(
      (other) => other.env.USER === env.USER && isGuaranteed(other) && !isLost(other.serial),
    );
    if (sum(own).cpuMillis > world.rules.maxCpuMillis[env.USER])
      run.violate(PROMISES.capacity, `with ${id}, ${env.USER} runs guaranteed work of ${brief(sum(own))}`);
  }

  onSignal({ id, serial }: Process, { reason, message }: StopOrder): void {
    const container = world.books.containers.get(serial);
    const { leaseAt = Infinity, evictionAt = Infinity } = this.#deadlines.get(serial) ?? {};
    if (isLost(serial)) {
      run.count("stray stopped");
      return;
    }
    // The coordinator gives this reason only to the rest of a gang whose borrowing member was killed.
    if (reason === "pressure" && container?.stop?.reason !== "pressure") {
      if (container?.execution === "guaranteed" && container.sent === undefined)
        run.violate(PROMISES.guarantee, `${id} was killed to free memory`);
      return;
    }
    // A stop that the coordinator ordered was held against its cause when it was booked.
    const dueAt = reason === "lease-expired" ? leaseAt : container?.stop === undefined ? evictionAt : 0;
    if (run.time.now < dueAt - SLACK_MS) run.violate(PROMISES.survival, `${id} was stopped as ${reason}: ${message}`);
  }

  onExit(process: Process): void {
    this.live.delete(process);
    if (process.outcome !== undefined && succeeded(process.outcome)) this.#succeeded.set(process.task, process);
  }

  onBooked(container: Container): void {
    const { id, ask, app, outcome, stop } = container;
    const process = this.processes.get(id);
    this.#noteDeadlines(container);
    world.causes.onBooked(container);
    if (process !== undefined && this.live.has(process)) this.#checkCharge(process);
    if (ask === MASTER_ASK && stop?.message.startsWith("silent")) world.replies.onMasterGivenUp(app, id);
    if (outcome === undefined || isLost(id)) return;
    const { reason, exitCode } = process?.outcome ?? {};
    const isTrue =
      process === undefined ? outcome.reason !== "exited" : outcome.reason === reason && outcome.exitCode === exitCode;
    if (!isTrue)
      run.violate(PROMISES.durable, `c-${id} ended as ${brief(process?.outcome)}, and is booked as ${brief(outcome)}`);
  }

  #checkCharge({ id, serial, allotment }: Process): void {
    const container = world.books.containers.get(serial);
    if (container === undefined || isLost(serial)) return;
    if (container.state === "finished") {
      run.violate(PROMISES.freed, `${id} runs, and is booked as finished`);
      return;
    }
    const { resources, execution, paused = false } = allotment;
    const { guaranteed = NOTHING, opportunistic = NOTHING } = chargeOf(container);
    const charged = execution === "guaranteed" ? guaranteed : add(guaranteed, opportunistic);
    if (!fits(sizeOf(resources, paused), charged))
      run.violate(PROMISES.freed, `${id} has ${brief(allotment)}, and is charged ${brief(chargeOf(container))}`);
    const isAsBooked =
      equal(resources, container.resources) && execution === container.execution && paused === container.isPaused;
    if (container.sent === undefined && !isAsBooked)
      run.violate(PROMISES.durable, `${id} has ${brief(allotment)}, and is booked as ${brief(container)}`);
  }

  /** What was called off or replaced may still be all that the machine has. Only a confirmed lease wipes the slate. */
  #noteDeadlines({ id, lease, renewal, sent, notice }: Container): void {
    const [inForce, ...pending] = [lease, renewal?.term, sent?.term].map((term) =>
      typeof term === "object" ? term.endsAt : Infinity,
    );
    const before = this.#deadlines.get(id);
    this.#deadlines.set(id, {
      inForce,
      leaseAt: Math.min(before?.inForce === inForce ? before.leaseAt : inForce, ...pending),
      evictionAt: Math.min(before?.evictionAt ?? Infinity, notice?.stopAt ?? Infinity),
    });
  }
}

function isLost(serial: number): boolean {
  const { apps, containers } = world.books;
  return apps.get(containers.get(serial)?.app ?? 0)?.lost.has(serial) ?? false;
}

function isGuaranteed({ allotment }: Process): boolean {
  return allotment.execution === "guaranteed";
}

function sum(processes: Process[]): Resources {
  return processes.reduce(
    (total, { allotment }) => add(total, sizeOf(allotment.resources, allotment.paused ?? false)),
    NOTHING,
  );
}
