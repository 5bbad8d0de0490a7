/** Applications, newest first. */
import type { JSX } from "preact";
import type { App } from "../../../client/index.ts";
import { ago, describeIfAny, totalOf } from "../../../client/wording/index.ts";
import type { AppsQuery } from "../../../protocol/schemas/apps.ts";
import { type Address, linkTo } from "../../address.ts";
import { formatCount } from "../../measures.ts";
import { ChoiceFilter, chosen, SearchFilter } from "../../parts/filters.tsx";
import { Badge, Card, Heading, Legend } from "../../parts/layout.tsx";
import { useListing } from "../../parts/listing.tsx";
import { Empty, Loaded } from "../../parts/notices.tsx";
import { Table } from "../../parts/table.tsx";
import { PROGRESS_KEYS, Progress } from "./progress.tsx";

const STATES: Record<NonNullable<AppsQuery["state"]> | "", string> = {
  "": "Any state",
  live: "Live",
  pending: "Pending",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};

export function AppsPage({ query }: Pick<Address, "query">): JSX.Element {
  const { search, state, tenant, queue } = query;
  const filters = { search, tenant, queue, state: chosen(state, STATES) };
  const listing = useListing((heddle, page, signal) => heddle.listApps({ ...filters, ...page }, signal), query);
  const place = [tenant, queue].filter(Boolean).join("/");
  const container = /^c-\d+$/i.exec(search ?? "")?.[0].toLowerCase();
  const isFiltered = Object.values(filters).some(Boolean);
  return (
    <>
      <Heading title="Applications">
        <SearchFilter label="Search names and ids" name="search" value={search} />
        <ChoiceFilter label="State" name="state" value={state} choices={STATES} />
        {isFiltered && <a href={linkTo("apps")}>Clear filters</a>}
      </Heading>
      <Loaded live={listing}>
        {({ items, next }) => (
          <Card
            title={place ? `In ${place}` : "Newest first"}
            controls={
              <>
                <Legend keys={PROGRESS_KEYS} />
                {listing.pager}
              </>
            }
          >
            {container && <a href={linkTo("containers", container)}>Go to container {container}</a>}
            {items.length > 0 && <AppTable apps={items} />}
            {items.length === 0 && isFiltered && (
              <Empty>
                {next === undefined
                  ? "No application matches. Clear the filters to see them all."
                  : "None of these matches. Next looks further back."}
              </Empty>
            )}
            {items.length === 0 && !isFiltered && (
              <Empty>
                Nothing has been submitted yet. Try <code>heddle run -- echo hello</code>.
              </Empty>
            )}
          </Card>
        )}
      </Loaded>
    </>
  );
}

function AppTable({ apps }: { apps: App[] }): JSX.Element {
  return (
    <Table
      label="Applications"
      rows={apps}
      keyOf={({ id }) => id}
      columns={[
        { title: "Id", cell: ({ id }) => id },
        {
          title: "Name",
          kind: "name",
          cell: ({ id, name }) => (
            <a href={linkTo("apps", id)} title={name}>
              {name}
            </a>
          ),
        },
        { title: "State", cell: ({ state }) => <Badge state={state} /> },
        { title: "Queue", kind: "name", cell: ({ tenant, queue }) => `${tenant}/${queue}` },
        { title: "Succeeded", cell: (app) => <Progress countOf={(field) => totalOf(app, field)} /> },
        { title: "Live", kind: "number", cell: (app) => formatCount(totalOf(app, "live")) },
        { title: "Waiting", kind: "number", cell: (app) => formatCount(totalOf(app, "waiting")) },
        { title: "Holds", cell: ({ resources }) => describeIfAny(resources) },
        { title: "Submitted", cell: ({ submittedAt }) => ago(submittedAt) },
      ]}
    />
  );
}
