/** The cluster's vitals in Prometheus's text format. Every series exists from the start, so `rate` sees its first step. */
import type { Resources } from "../../protocol/resources.ts";
import { Execution } from "../../protocol/schemas/common.ts";
import { OutcomeReason } from "../../protocol/schemas/containers.ts";
import { FinalState } from "../../protocol/schemas/events.ts";
import type { Vitals } from "../coordinator/vitals.ts";
import { type Counted, MACHINE_FAULT } from "../storage/event-counts.ts";

export const METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8";

/** Its labels as they are written, and its value. One without a value is left out. */
type Series<Value = number> = readonly [labels: string, value: Value | undefined];

const EVICTING: OutcomeReason[] = ["preempted", "pressure", "node-shrunk", "drained"];

// biome-ignore format: a table reads best with one metric to a line
export function metricsText(vitals: Vitals): string {
  const { totals, nodes, faultyNodes, apps, containers } = vitals;
  return [
    amounts("capacity", "on the nodes that are neither lost nor draining", [["", totals.capacity]]),
    amounts("allocated", "held by live containers", Execution.options.map((execution) => [label("execution", execution), totals[execution]])),
    amounts("used", "that the machines were last measured to use", [["", totals.used]]),
    gauge("nodes", "Enrolled nodes", by("state", nodes)),
    gauge("faulty_nodes", "Connected nodes whose agent says that it cannot start work", [["", faultyNodes]]),
    gauge("apps", "Live applications", by("state", apps)),
    gauge("containers", "Live containers", by("execution", containers)),
    ...queueMetrics(vitals),
    ...counters(vitals),
  ].join("");
}

// biome-ignore format: as above
function queueMetrics({ queues }: Vitals): string[] {
  const labelled = queues.map((queue) => ({
    queue,
    labels: [label("tenant", queue.tenant), label("queue", queue.path), label("leaf", String(queue.leaf))].join(),
  }));
  const each = <Value>(read: (queue: Vitals["queues"][number]) => Value, more = ""): Series<Value>[] =>
    labelled.map(({ queue, labels }) => [labels + more, read(queue)]);
  const allocated = Execution.options.flatMap((execution) => each((queue) => queue[execution], `,${label("execution", execution)}`));
  return [
    amounts("queue_allocated", "held by a queue's containers", allocated),
    amounts("queue_demand", "that a queue's asks wait for", each(({ demand }) => demand)),
    amounts("queue_min", "that a queue can always get back", each(({ min }) => min)),
    amounts("queue_max", "that a queue's guaranteed work never passes", each(({ max }) => max)),
    gauge("queue_share_ratio", "A queue's dominant share of the cluster", each(({ share }) => share)),
    gauge("queue_fair_share_ratio", "What a queue's weight is worth among those that have work", each(({ fairShare }) => fairShare)),
    gauge("queue_apps", "A queue's live applications", each(({ apps }) => apps)),
    gauge("queue_containers", "A queue's live containers", each(({ containers }) => containers)),
    gauge("queue_waiting_containers", "Containers that a queue's asks wait for", each(({ waiting }) => waiting)),
    gauge("queue_longest_pending_seconds", "Age of a queue's oldest pending application", each(({ longestPendingMs }) => longestPendingMs / 1000)),
  ];
}

// biome-ignore format: as above
function counters({ submittedApps, events }: Vitals): string[] {
  const sum = (type: Counted, details = Object.keys(events[type] ?? {})): number =>
    details.reduce((total, detail) => total + (events[type]?.[detail] ?? 0), 0);
  const split = (type: Counted, name: string, details: readonly string[]): Series[] =>
    details.map((detail) => [label(name, detail), sum(type, [detail])]);
  const evictions = { stop: sum("container.finished", EVICTING), pause: sum("container.paused"), demote: sum("container.updated", ["eviction"]) };
  const updates = { applied: sum("container.updated"), denied: sum("update.denied"), cancelled: sum("update.cancelled") };
  return [
    counter("apps_submitted", "Applications submitted", [["", submittedApps]]),
    counter("apps_finished", "Applications finished", split("app.finished", "state", FinalState.options)),
    counter("containers_granted", "Containers granted", split("container.allocated", "execution", Execution.options)),
    counter("containers_finished", "Containers finished", split("container.finished", "reason", [...OutcomeReason.options, MACHINE_FAULT])),
    counter("containers_failed", "Containers that ended by a fault of their own", [["", sum("container.failed")]]),
    counter("evictions", "Containers that had to give up their room", by("action", evictions)),
    counter("updates", "Changes of a container's size, execution type or lease", by("result", updates)),
    counter("asks_expired", "Asks that timed out waiting for room", [["", sum("ask.expired")]]),
  ];
}

/** A metric for each dimension, in its base unit. */
function amounts(name: string, which: string, series: Series<Partial<Resources>>[]): string {
  const inUnit = (key: "cpuMillis" | "memoryMiB" | "gpus", convert: (amount: number) => number): Series[] =>
    series.map(([labels, resources]) => [labels, resources?.[key] && convert(resources[key])]);
  return (
    gauge(
      `${name}_cpu_cores`,
      `CPU ${which}`,
      inUnit("cpuMillis", (millis) => millis / 1000),
    ) +
    gauge(
      `${name}_memory_bytes`,
      `Memory ${which}`,
      inUnit("memoryMiB", (mib) => mib * 2 ** 20),
    ) +
    gauge(`${name}_gpus`, `GPUs ${which}`, inUnit("gpus", Number))
  );
}

function gauge(name: string, help: string, series: Series[]): string {
  return family(`heddle_${name}`, "gauge", help, series);
}

function counter(name: string, help: string, series: Series[]): string {
  return family(`heddle_${name}_total`, "counter", help, series);
}

function family(name: string, type: string, help: string, series: Series[]): string {
  let lines = "";
  for (const [labels, value] of series)
    if (value !== undefined) lines += `${name}${labels && `{${labels}}`} ${value}\n`;
  return lines && `# HELP ${name} ${help}.\n# TYPE ${name} ${type}\n${lines}`;
}

function by(name: string, values: Record<string, number>): Series[] {
  return Object.entries(values).map(([key, value]) => [label(name, key), value]);
}

/** For a backslash, a quote and a line feed, the format's escapes are JSON's. No name has any other control character. */
function label(name: string, value: string): string {
  return `${name}=${JSON.stringify(value)}`;
}
