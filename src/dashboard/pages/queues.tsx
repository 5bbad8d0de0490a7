/** The tree of tenants and queues: what each is promised, holds and waits for. */
import type { JSX } from "preact";
import type { Queue } from "../../client/index.ts";
import { describeBounds, describeIfAny, percent } from "../../client/wording/index.ts";
import { type Address, linkTo } from "../address.ts";
import { useLive } from "../live.ts";
import { formatCount } from "../measures.ts";
import { SearchFilter } from "../parts/filters.tsx";
import { Card, Heading, Legend } from "../parts/layout.tsx";
import { Meter } from "../parts/meter.tsx";
import { Empty, Loaded } from "../parts/notices.tsx";
import { PagedTable } from "../parts/table.tsx";
import { may } from "../roles.ts";
import { useSession } from "../session.ts";

export function QueuesPage({ query }: Pick<Address, "query">): JSX.Element {
  const live = useLive((heddle, signal) => heddle.listQueues(signal));
  return (
    <>
      <Heading title="Queues">
        <SearchFilter label="Search queues" name="search" value={query.search} />
      </Heading>
      <Loaded live={live}>
        {({ items }) => {
          const queues = withAncestors(items, query.search?.toLowerCase() ?? "");
          if (queues.length === 0)
            return <Empty>No queue's path has that text. Clear the search to see them all.</Empty>;
          return (
            <Card
              title="Tenants and their queues"
              controls={<Legend keys={{ guaranteed: "Share of the cluster", capacity: "Fair share" }} />}
            >
              <QueueTable key={query.search} queues={queues} />
            </Card>
          );
        }}
      </Loaded>
    </>
  );
}

/** Those whose path has the text, and those above them, so that the result is still a tree. */
function withAncestors(queues: Queue[], text: string): Queue[] {
  const needed = new Set<string | undefined>();
  for (const { path, parent } of queues.toReversed()) {
    if (needed.has(path) || path.toLowerCase().includes(text)) needed.add(path).add(parent);
  }
  return queues.filter(({ path }) => needed.has(path));
}

export function QueueTable({ queues }: { queues: Queue[] }): JSX.Element {
  return (
    <PagedTable
      label="Queues"
      rows={queues}
      keyOf={({ path }) => path}
      columns={[
        { title: "Queue", kind: "name", cell: (queue) => <QueueName queue={queue} /> },
        {
          title: "Share",
          cell: ({ share, fairShare }) => (
            <Meter
              whole={1}
              parts={{ guaranteed: share }}
              marks={{ capacity: fairShare || undefined }}
              text={`${percent(share)}${fairShare > 0 ? `, fair ${percent(fairShare)}` : ""}`}
            />
          ),
        },
        { title: "Weight", kind: "number", cell: ({ weight }) => weight },
        { title: "Min", cell: ({ min }) => describeBounds(min) },
        queues.some(({ max }) => describeBounds(max)) && { title: "Max", cell: ({ max }) => describeBounds(max) },
        { title: "Guaranteed", cell: ({ guaranteed }) => describeIfAny(guaranteed) },
        { title: "Opportunistic", cell: ({ opportunistic }) => describeIfAny(opportunistic) },
        { title: "Demand", cell: ({ demand }) => describeIfAny(demand) },
        { title: "Live", kind: "number", cell: ({ containers }) => formatCount(containers) },
        { title: "Waiting", kind: "number", cell: ({ waiting }) => formatCount(waiting) },
      ]}
    />
  );
}

function QueueName({ queue: { path, name, tenant } }: { queue: Queue }): JSX.Element {
  const { identity } = useSession();
  const below = path.split("/").slice(1);
  const Name = may(identity, "listApps") ? "a" : "span";
  return (
    <span class={below.length === 0 ? "tenant" : "branch"} style={{ "--depth": below.length }}>
      <Name
        title={path}
        href={Name === "a" ? linkTo("apps", undefined, { tenant, queue: below.join("/") }) : undefined}
      >
        <span class="unseen">{path.slice(0, -name.length)}</span>
        {name}
      </Name>
    </span>
  );
}
