/** The cluster at a glance: what it has, what it has handed out, and what is really used. */
import type { ComponentChildren, JSX } from "preact";
import type { Heddle } from "../../client/heddle.ts";
import type { ClusterPoint, ClusterTotals, Queue } from "../../client/index.ts";
import { percent } from "../../client/wording/index.ts";
import { type Address, linkTo } from "../address.ts";
import { useLive } from "../live.ts";
import { CPU, formatCount, MEASURES, type Measure } from "../measures.ts";
import { Chart } from "../parts/chart.tsx";
import { ChoiceFilter, chosen } from "../parts/filters.tsx";
import { Card, Heading } from "../parts/layout.tsx";
import { allocated } from "../parts/load.tsx";
import { Loaded, NoNodes } from "../parts/notices.tsx";
import { may } from "../roles.ts";
import { useSession } from "../session.ts";
import { QueueTable } from "./queues.tsx";

const HOUR_MS = 3_600_000;
const SPANS_MS = { "10m": HOUR_MS / 6, "": HOUR_MS, "6h": 6 * HOUR_MS, "24h": 24 * HOUR_MS };
const SPANS = { "10m": "Last 10 minutes", "": "Last hour", "6h": "Last 6 hours", "24h": "Last day" };
const BUSIEST = 8;

interface Overview {
  readonly totals: ClusterTotals;
  readonly points: ClusterPoint[];
  readonly tenants: Queue[];
}

async function readOverview(heddle: Heddle, signal: AbortSignal): Promise<Overview> {
  const [totals, history, queues] = await Promise.all([
    heddle.getCluster(signal),
    heddle.getHistory({}, signal),
    heddle.listQueues(signal),
  ]);
  return { totals, points: history.items, tenants: queues.items.filter(({ parent }) => parent === undefined) };
}

export function OverviewPage({ query }: Pick<Address, "query">): JSX.Element {
  const spanMs = SPANS_MS[chosen(query.span, SPANS) ?? ""];
  return (
    <>
      <Heading title="Overview">
        <ChoiceFilter label="Time shown" name="span" value={query.span} choices={SPANS} />
      </Heading>
      <Loaded live={useLive(readOverview)}>
        {({ totals, points, tenants }) => (
          <>
            <Figures totals={totals} tenants={tenants} />
            {Object.values(totals.nodes).every((count) => count === 0) ? (
              <NoNodes />
            ) : (
              <div class="pair">
                {MEASURES.map((measure) => (
                  <LoadCard key={measure.key} measure={measure} totals={totals} points={latest(points, spanMs)} />
                ))}
              </div>
            )}
            <Card
              title={tenants.length > BUSIEST ? "Busiest tenants" : "Tenants"}
              controls={<a href={linkTo("queues")}>All queues</a>}
            >
              <QueueTable queues={tenants.toSorted((a, b) => b.share - a.share).slice(0, BUSIEST)} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

/** A point holds until the next, so the last one before the span gives its start. */
function latest(points: ClusterPoint[], spanMs: number): ClusterPoint[] {
  const startAt = (points.at(-1)?.at ?? 0) - spanMs;
  const first = points.findLastIndex(({ at }) => at <= startAt);
  return points.slice(Math.max(first, 0)).map((point) => ({ ...point, at: Math.max(point.at, startAt) }));
}

function Figures({ totals, tenants }: Omit<Overview, "points">): JSX.Element {
  const { identity } = useSession();
  const { ready, ...others } = totals.nodes;
  const troubles = Object.entries(others).flatMap(([state, count]) =>
    count > 0 ? [`${formatCount(count)} ${state === "draining" ? "draining or drained" : state}`] : [],
  );
  // A tenant's token lists only its own tenant, so these are then its own figures.
  const total = (field: "apps" | "containers" | "waiting"): number =>
    tenants.reduce((sum, each) => sum + each[field], 0);
  const whose = identity.tenant !== undefined && `of ${identity.tenant}`;
  const appsLink = may(identity, "listApps") ? linkTo("apps", undefined, { state: "live" }) : undefined;
  return (
    <ul class="figures">
      <Figure count={ready} what="Nodes ready" href={may(identity, "listNodes") ? linkTo("nodes") : undefined}>
        {troubles.join(", ")}
      </Figure>
      <Figure count={total("apps")} what="Live applications" href={appsLink}>
        {whose}
      </Figure>
      <Figure count={total("containers")} what="Live containers" href={appsLink}>
        {whose ||
          (totals.capacity.gpus > 0 &&
            `${totals.guaranteed.gpus + totals.opportunistic.gpus} of ${totals.capacity.gpus} GPUs`)}
      </Figure>
      <Figure count={total("waiting")} what="Containers waiting" href={linkTo("queues")}>
        {whose}
      </Figure>
    </ul>
  );
}

interface FigureProps {
  count: number;
  what: string;
  href?: string;
  /** A remark. */
  children?: ComponentChildren;
}

function Figure({ count, what, href, children }: FigureProps): JSX.Element {
  return (
    <li class="card">
      {href === undefined ? <span>{what}</span> : <a href={href}>{what}</a>}
      <strong>{formatCount(count)}</strong>
      <span class="quiet">{children}</span>
    </li>
  );
}

function LoadCard({ measure, totals, points }: { measure: Measure } & Omit<Overview, "tenants">): JSX.Element {
  const valuesOf = (field: keyof Omit<ClusterPoint, "at">): (number | undefined)[] =>
    points.map((point) => point[field]?.[measure.key]);
  return (
    <Card title={measure.title} controls={<span class="quiet">{summarize(totals, measure)}</span>}>
      <Chart
        measure={measure}
        instants={points.map(({ at }) => at)}
        series={[
          { label: "Guaranteed", colour: "guaranteed", shape: "area", values: valuesOf("guaranteed") },
          { label: "Opportunistic", colour: "opportunistic", shape: "area", values: valuesOf("opportunistic") },
          { label: "In use", colour: "used", shape: "line", values: valuesOf("used") },
          { label: "Capacity", colour: "capacity", shape: "limit", values: valuesOf("capacity") },
        ]}
      />
    </Card>
  );
}

/** What is allocated beyond the capacity is work that could not have run without oversubscription. */
function summarize(totals: ClusterTotals, measure: Measure): string {
  const capacity = totals.capacity[measure.key];
  if (capacity === 0) return "No node takes work";
  const total = allocated(totals, measure);
  const parts = [
    `${percent(total / capacity)} allocated`,
    totals.used && `${percent(totals.used[measure.key] / capacity)} in use`,
    total > capacity &&
      totals.opportunistic[measure.key] > 0 &&
      `lending gains ${measure.format(Math.min(total - capacity, totals.opportunistic[measure.key]))}${measure === CPU ? " CPU" : ""}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
