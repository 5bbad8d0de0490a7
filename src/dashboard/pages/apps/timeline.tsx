/** An application's containers, each with its life drawn beside it. */
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { App, Container, Event } from "../../../client/index.ts";
import { totalOf } from "../../../client/wording/index.ts";
import type { Address } from "../../address.ts";
import { formatClock, formatCount } from "../../measures.ts";
import { ChoiceFilter } from "../../parts/forms.tsx";
import { Card, Legend } from "../../parts/layout.tsx";
import { useListing } from "../../parts/listing.tsx";
import { Empty, Loaded } from "../../parts/notices.tsx";
import { Table } from "../../parts/table.tsx";
import { CONTAINER_COLUMNS } from "../containers/columns.tsx";
import { Output } from "../containers/output.tsx";
import { type ContainerEvent, type Lane, laneOf } from "./lane.ts";

const KEYS = {
  guaranteed: "Guaranteed",
  opportunistic: "Opportunistic",
  idle: "Not running",
  resized: "Resized",
  promoted: "Promoted",
  demoted: "Demoted",
  evicted: "Evicted",
};

interface Props {
  app: App;
  events: Event[];
  query: Address["query"];
}

export function Timeline({ app, events, query }: Props): JSX.Element {
  const shown = query.containers;
  const filter = {
    app: app.id,
    order: "newest",
    state: shown === "live" ? "live" : undefined,
    failed: shown === "failed" || undefined,
  } as const;
  const listing = useListing((heddle, page, signal) => heddle.listContainers({ ...filter, ...page }, signal), [shown]);
  const byContainer = useMemo(
    () => Map.groupBy(events.filter(isOfContainer), ({ container }) => container.id),
    [events],
  );
  const controls = (
    <>
      <Legend keys={KEYS} />
      <ChoiceFilter
        label="Containers shown"
        name="containers"
        value={shown}
        choices={{ "": "All", live: "Live", failed: "Failed" }}
      />
    </>
  );
  const [oldest] = events;
  // Where one container speaks for the application, its output is what the reader came for.
  const speaker = app.masterContainer ?? (totalOf(app, "count") === 1 ? listing.data?.items[0]?.id : undefined);
  return (
    <>
      <Card title="Containers" controls={controls}>
        <Loaded live={listing}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty>{shown ? `It has no ${shown} container.` : "It has not been granted a container."}</Empty>
            ) : (
              <Lanes containers={items} eventsOf={byContainer} />
            )
          }
        </Loaded>
        {oldest !== undefined && oldest.cursor > 1 && (
          <p class="quiet">
            Changes are drawn from its latest {formatCount(events.length)} events, since {formatClock(oldest.at)}.
          </p>
        )}
        {listing.pager}
      </Card>
      {speaker !== undefined && <Output key={speaker} container={speaker} query={query} />}
    </>
  );
}

function isOfContainer(event: Event): event is ContainerEvent {
  return event.type.startsWith("container.");
}

function Lanes({
  containers,
  eventsOf,
}: {
  containers: Container[];
  eventsOf: Map<string, ContainerEvent[]>;
}): JSX.Element {
  const now = Date.now();
  const lanes = new Map(containers.map((each) => [each, laneOf(each, eventsOf.get(each.id) ?? [], now)]));
  const stretches = [...lanes.values()].flatMap((lane) => lane.stretches);
  const fromAt = Math.min(...stretches.map((stretch) => stretch.fromAt));
  const untilAt = Math.max(...stretches.map((stretch) => stretch.untilAt), fromAt + 1);
  const partOf = (ms: number): string => `${(100 * ms) / (untilAt - fromAt)}%`;

  const draw = ({ stretches: drawn, marks }: Lane): JSX.Element => (
    <div class="lane">
      {drawn.map((stretch, i) => (
        <i
          key={i}
          class={stretch.kind}
          style={{
            left: partOf(stretch.fromAt - fromAt),
            width: partOf(stretch.untilAt - stretch.fromAt),
            "--thickness": stretch.thickness,
          }}
        />
      ))}
      {marks.map(({ at, kind, text }) => (
        <b
          key={`${at} ${text}`}
          class={`swatch ${kind}`}
          style={{ left: partOf(at - fromAt) }}
          role="img"
          title={`${formatClock(at)} ${kind}: ${text}`}
        />
      ))}
    </div>
  );
  const axis = (
    <span class="axis" aria-hidden="true">
      <span>{formatClock(fromAt)}</span>
      <span>{formatClock(untilAt)}</span>
    </span>
  );
  const { container, ask, node, state, size } = CONTAINER_COLUMNS;
  return (
    <Table
      label="Containers"
      rows={containers}
      keyOf={({ id }) => id}
      columns={[
        container,
        ask,
        node,
        state,
        size,
        { title: "Timeline", kind: "wide", head: axis, cell: (row) => draw(lanes.get(row) as Lane) },
      ]}
    />
  );
}
