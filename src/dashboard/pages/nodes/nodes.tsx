/** The fleet, as a map and as a list. Both come from the coordinator alone, so no node's object is woken. */
import type { JSX } from "preact";
import type { Heddle } from "../../../client/heddle.ts";
import type { Node } from "../../../client/index.ts";
import { counted } from "../../../client/wording/index.ts";
import { type Address, linkTo } from "../../address.ts";
import { useLive } from "../../live.ts";
import { CPU, MEASURES } from "../../measures.ts";
import { ChoiceFilter, chosen, SearchFilter } from "../../parts/filters.tsx";
import { Badge, Card, Heading, Legend } from "../../parts/layout.tsx";
import { LOAD_KEYS, LoadMeter } from "../../parts/load.tsx";
import { Empty, Loaded, NoNodes } from "../../parts/notices.tsx";
import { type Column, PagedTable } from "../../parts/table.tsx";
import { FleetMap } from "./fleet-map.tsx";

const STATES: Record<Node["state"] | "", string> = {
  "": "Any state",
  ready: "Ready",
  draining: "Draining",
  drained: "Drained",
  unreachable: "Unreachable",
  lost: "Lost",
};

const byName = new Intl.Collator("en", { numeric: true });

async function readNodes(heddle: Heddle, signal: AbortSignal): Promise<Node[]> {
  const nodes: Node[] = [];
  for await (const node of heddle.nodes({}, signal)) nodes.push(node);
  return nodes.sort((a, b) => byName.compare(a.name, b.name));
}

export function describeLabels({ labels }: Node): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");
}

export function NodesPage({ query }: Pick<Address, "query">): JSX.Element {
  const { search = "" } = query;
  const state = chosen(query.state, STATES);
  const matches = (node: Node): boolean =>
    (state ?? node.state) === node.state &&
    `${node.name} ${describeLabels(node)}`.toLowerCase().includes(search.toLowerCase());
  return (
    <>
      <Heading title="Nodes">
        <SearchFilter label="Search names and labels" name="search" value={search} />
        <ChoiceFilter label="State" name="state" value={state} choices={STATES} />
      </Heading>
      <Loaded live={useLive(readNodes)}>
        {(all) =>
          all.length === 0 ? (
            <NoNodes />
          ) : (
            <Fleet key={`${state} ${search}`} nodes={all.filter(matches)} shown={query.map} />
          )
        }
      </Loaded>
    </>
  );
}

function Fleet({ nodes, shown }: { nodes: Node[]; shown: string | undefined }): JSX.Element {
  if (nodes.length === 0) return <Empty>No node matches. Clear the search, or choose another state.</Empty>;
  const controls = (
    <>
      <Legend keys={{ ...LOAD_KEYS, leaving: "Draining or drained", silent: "Unreachable or lost" }} />
      <ChoiceFilter label="Resource on the map" name="map" value={shown} choices={{ "": "CPU", memory: "Memory" }} />
    </>
  );
  return (
    <>
      <Card title="Map" controls={controls}>
        <FleetMap nodes={nodes} measure={MEASURES.find(({ name }) => name === shown) ?? CPU} />
      </Card>
      <Card title={counted(nodes.length, "node")}>
        <PagedTable
          label="Nodes"
          rows={nodes}
          keyOf={({ name }) => name}
          columns={[
            {
              title: "Node",
              kind: "name",
              cell: ({ name }) => (
                <a href={linkTo("nodes", name)} title={name}>
                  {name}
                </a>
              ),
            },
            {
              title: "State",
              cell: ({ state, fault }) => (
                <Badge state={fault ? "failed" : state} text={fault ? `${state}, with a fault` : state} />
              ),
            },
            ...MEASURES.map(
              (measure): Column<Node> => ({
                title: `${measure.title} allocated`,
                cell: (node) => <LoadMeter load={node} measure={measure} />,
              }),
            ),
            nodes.some(({ capacity }) => capacity.gpus > 0) && {
              title: "GPUs",
              kind: "number",
              cell: ({ capacity, guaranteed, opportunistic }) =>
                capacity.gpus > 0 && `${guaranteed.gpus + opportunistic.gpus} of ${capacity.gpus}`,
            },
            { title: "Containers", kind: "number", cell: ({ containers }) => containers },
            { title: "Labels", kind: "text", cell: describeLabels },
          ]}
        />
      </Card>
    </>
  );
}
