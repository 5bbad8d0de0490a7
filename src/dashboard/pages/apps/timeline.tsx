/** An application's containers, each with its life drawn beside it. */
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { App, Container, Event } from "../../../client/index.ts";
import { MASTER_ASK } from "../../../protocol/ids.ts";
import type { ContainersQuery } from "../../../protocol/schemas/containers.ts";
import type { Address } from "../../address.ts";
import { formatClock, formatCount } from "../../measures.ts";
import { ChoiceFilter, chosen, SearchFilter } from "../../parts/filters.tsx";
import { Card, Legend } from "../../parts/layout.tsx";
import { useListing } from "../../parts/listing.tsx";
import { Empty, Loaded } from "../../parts/notices.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import { CONTAINER_COLUMNS } from "../containers/columns.tsx";
import { type ContainerEvent, type Lane, laneOf } from "./lane.ts";

const KEYS = {
  guaranteed: "Guaranteed",
  opportunistic: "Opportunistic",
  idle: "Not started, or paused",
  resized: "Resized",
  promoted: "Promoted",
  demoted: "Demoted",
  paused: "Paused",
  evicted: "Evicted or lost",
};

const SHOWN = { "": "All", live: "Live", failed: "Failed" };

interface Props {
  app: App;
  events: Event[];
  query: Address["query"];
}

function filterOf({ id, asks }: App, query: Address["query"]): ContainersQuery {
  const shown = chosen(query.containers, SHOWN);
  // Such as `7`, `maps`, `maps[7]` or a node's name.
  const search = (query.search ?? "").replace(/^\d+$/, "[$&]");
  const [, name, index] = /^(.*?)(?:\[(\d+)\])?$/s.exec(search) ?? [];
  const isAsk = name === MASTER_ASK || asks.some((ask) => ask.name === name);
  return {
    app: id,
    order: "newest",
    state: shown === "live" ? "live" : undefined,
    failed: shown === "failed" || undefined,
    ...(isAsk || name === ""
      ? { ask: name || undefined, index: index ? Number(index) : undefined }
      : { node: query.search }),
  };
}

export function Timeline({ app, events, query }: Props): JSX.Element {
  const listing = useListing(
    (heddle, page, signal) => heddle.listContainers({ ...filterOf(app, query), ...page }, signal),
    query,
    app.finishedAt !== undefined,
  );
  const eventsOf = useMemo(() => Map.groupBy(events.filter(isOfContainer), ({ container }) => container.id), [events]);
  const controls = (
    <>
      <SearchFilter label="Index, ask or node" name="search" value={query.search} />
      <ChoiceFilter label="Containers shown" name="containers" value={query.containers} choices={SHOWN} />
      {listing.pager}
    </>
  );
  const { container, ask, node, state, size } = CONTAINER_COLUMNS;
  const [oldest] = events;
  return (
    <Card title="Containers" controls={controls}>
      <Loaded live={listing}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty>
              {query.search || query.containers ? "No container matches." : "It has not been granted a container."}
            </Empty>
          ) : (
            <>
              <Legend keys={KEYS} />
              <Table
                label="Containers"
                rows={items}
                keyOf={({ id }) => id}
                columns={[container, ask, node, state, size, laneColumn(items, eventsOf)]}
              />
            </>
          )
        }
      </Loaded>
      {oldest !== undefined && oldest.cursor > 1 && (
        <p class="quiet">
          Changes are drawn from its latest {formatCount(events.length)} events, since {formatClock(oldest.at)}.
        </p>
      )}
    </Card>
  );
}

function isOfContainer(event: Event): event is ContainerEvent {
  return event.type.startsWith("container.");
}

function laneColumn(containers: Container[], eventsOf: Map<string, ContainerEvent[]>): Column<Container> {
  const now = Date.now();
  const lanes = new Map(containers.map((each) => [each, laneOf(each, eventsOf.get(each.id) ?? [], now)]));
  const all = [...lanes.values()].flatMap((lane) => lane.stretches);
  const startAt = Math.min(...all.map(({ fromAt }) => fromAt));
  const endAt = Math.max(...all.map(({ untilAt }) => untilAt), startAt + 1);
  const partOf = (ms: number): string => `${(100 * ms) / (endAt - startAt)}%`;

  const draw = ({ stretches, marks }: Lane): JSX.Element => (
    <div class="lane">
      {stretches.map(({ fromAt, untilAt, kind, thickness }, i) => (
        <i
          key={i}
          class={kind}
          style={{ left: partOf(fromAt - startAt), width: partOf(untilAt - fromAt), "--thickness": thickness }}
        />
      ))}
      {marks.map(({ at, kind, text }, i) => (
        <b
          key={i}
          class={`swatch ${kind}`}
          style={{ left: partOf(at - startAt), "--abreast": marks[i - 1]?.at === at ? 1 : 0 }}
          role="img"
          title={`${formatClock(at)} ${kind}: ${text}`}
        />
      ))}
    </div>
  );
  const head = (
    <span class="axis" aria-hidden="true">
      <span>{formatClock(startAt)}</span>
      <span>{formatClock(endAt)}</span>
    </span>
  );
  return { title: "Timeline", kind: "wide", head, cell: (row) => draw(lanes.get(row) as Lane) };
}
