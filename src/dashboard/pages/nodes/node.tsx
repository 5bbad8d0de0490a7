/** One node: its standing, its use against its thresholds, and its containers. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Node } from "../../../client/index.ts";
import { ago, describeIfAny, describeUsage, due, percent } from "../../../client/wording/index.ts";
import { formatResources } from "../../../protocol/units.ts";
import { type Address, linkTo } from "../../address.ts";
import { useLive } from "../../live.ts";
import { CPU, MEMORY, type Measure } from "../../measures.ts";
import { Card, type FactList, Facts, Heading } from "../../parts/layout.tsx";
import { useListing } from "../../parts/listing.tsx";
import { LoadMeter } from "../../parts/load.tsx";
import { Empty, Loaded } from "../../parts/notices.tsx";
import { Table } from "../../parts/table.tsx";
import { type Limit, UsageCharts } from "../../parts/usage-charts.tsx";
import { may } from "../../roles.ts";
import { useSession } from "../../session.ts";
import { CONTAINER_COLUMNS } from "../containers/columns.tsx";
import { type NodeChange, NodeDialog } from "./node-dialog.tsx";
import { describeLabels } from "./nodes.tsx";

const ADVICE: Partial<Record<Node["state"], string>> = {
  drained: "Nothing runs here, so the machine can be stopped. Undrain lets it take work again.",
  unreachable:
    "Its agent does not answer. Its containers are taken to run on, but it gets no new work. Check the machine and its agent.",
  lost: "Its agent was silent for too long, so its containers have finished as lost. Start the agent again, or remove the node with “heddle node rm”.",
};

export function NodePage({ id: name, query }: { id: string; query: Address["query"] }): JSX.Element {
  const { identity } = useSession();
  const live = useLive((heddle, signal) => heddle.getNode(name, signal));
  const [change, setChange] = useState<NodeChange>();
  const state = live.data?.state;
  const close = (): void => {
    setChange(undefined);
    live.refresh();
  };
  const button = (text: string, to: NodeChange): JSX.Element => (
    <button type="button" onClick={() => setChange(to)}>
      {text}
    </button>
  );
  return (
    <>
      <Heading title={name} trail={{ Nodes: linkTo("nodes") }} badge={state && { state }}>
        {may(identity, "resizeNode") && state !== undefined && state !== "lost" && (
          <>
            {button("Resize", "resize")}
            {button("Drain", "drain")}
            {state !== "ready" && button("Undrain", "undrain")}
          </>
        )}
      </Heading>
      <Loaded live={live}>
        {(node) => (
          <>
            {node.fault && <p class="notice bad">It gets no work until this is mended on the machine: {node.fault}</p>}
            {ADVICE[node.state] && <p class="notice">{ADVICE[node.state]}</p>}
            <Facts facts={factsOf(node)} />
            <UsageCharts of={node} limitsOf={(measure) => limitsOf(node, measure)} />
            {may(identity, "listApps") && <Containers node={name} query={query} />}
            {change && <NodeDialog node={node} change={change} onClose={close} />}
          </>
        )}
      </Loaded>
    </>
  );
}

function factsOf(node: Node): FactList {
  const { lending, tenants } = node;
  return {
    "CPU allocated": <LoadMeter load={node} measure={CPU} />,
    "Memory allocated": <LoadMeter load={node} measure={MEMORY} />,
    Capacity: formatResources(node.capacity),
    Guaranteed: formatResources(node.guaranteed),
    Opportunistic: formatResources(node.opportunistic),
    "In use": describeUsage(node.used),
    Predicted: describeUsage(node.predicted),
    Lendable: describeIfAny(node.lendable),
    "Lends CPU": lending && `below ${percent(lending.cpu.threshold)}, up to ${lending.cpu.maxRatio}×`,
    "Lends memory":
      lending &&
      `below ${percent(lending.memory.threshold)}, up to ${lending.memory.maxRatio}×; evicts at ${percent(lending.memory.evictAt)}`,
    Deadline: node.state !== "lost" && due(node.deadlineAt),
    Ends: due(node.endsAt),
    Address: node.address,
    Labels: describeLabels(node),
    Serves: tenants === "*" ? "every tenant" : tenants.join(", "),
    Transient: node.transient && "yes",
    Heard: ago(node.heardAt),
  };
}

function limitsOf({ capacity, lending }: Node, { key, name }: Measure): Limit[] {
  const limits = [{ label: "Capacity", colour: "capacity", amount: capacity[key] }];
  if (lending === undefined) return limits;
  limits.push({ label: "Lends below", colour: "opportunistic", amount: lending[name].threshold * capacity[key] });
  if (name === "memory")
    limits.push({ label: "Evicts at", colour: "bad", amount: lending.memory.evictAt * capacity[key] });
  return limits;
}

function Containers({ node, query }: { node: string; query: Address["query"] }): JSX.Element {
  const listing = useListing(
    (heddle, page, signal) => heddle.listContainers({ node, state: "live", ...page }, signal),
    query,
  );
  const { container, app, ask, state, type, size, lease } = CONTAINER_COLUMNS;
  return (
    <Card title="Containers" controls={listing.pager}>
      <Loaded live={listing}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty>Nothing runs here now.</Empty>
          ) : (
            <Table
              label="Containers"
              rows={items}
              keyOf={({ id }) => id}
              columns={[container, app, ask, state, type, size, items.some(lease.cell) && lease]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
