/** One node: its standing, its use against its thresholds, and its containers. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Node } from "../../../client/index.ts";
import { ago, describeIfAny, describeUsage, due, percent } from "../../../client/wording/index.ts";
import { formatResources } from "../../../protocol/units.ts";
import { linkTo } from "../../address.ts";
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

export function NodePage({ id: name }: { id: string }): JSX.Element {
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
            {state !== "drained" && button("Drain", "drain")}
            {(state === "draining" || state === "drained") && button("Undrain", "undrain")}
          </>
        )}
      </Heading>
      <Loaded live={live}>
        {(node) => (
          <>
            {node.fault && <p class="notice bad">It gets no work until this is mended on the machine: {node.fault}</p>}
            <Facts facts={factsOf(node)} />
            <UsageCharts of={node} limitsOf={(measure) => limitsOf(node, measure)} />
            {may(identity, "listApps") && <Containers node={name} />}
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
    CPU: <LoadMeter load={node} measure={CPU} />,
    Memory: <LoadMeter load={node} measure={MEMORY} />,
    Capacity: formatResources(node.capacity),
    Guaranteed: formatResources(node.guaranteed),
    Opportunistic: formatResources(node.opportunistic),
    Predicted: describeUsage(node.predicted),
    Lendable: describeIfAny(node.lendable),
    "Lends CPU": lending && `below ${percent(lending.cpu.threshold)}, up to ${lending.cpu.maxRatio}×`,
    "Lends memory":
      lending &&
      `below ${percent(lending.memory.threshold)}, up to ${lending.memory.maxRatio}×; evicts at ${percent(lending.memory.evictAt)}`,
    Deadline: due(node.deadlineAt),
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

function Containers({ node }: { node: string }): JSX.Element {
  const listing = useListing(
    (heddle, page, signal) => heddle.listContainers({ node, state: "live", ...page }, signal),
    [],
  );
  const { container, app, ask, state, type, size, lease } = CONTAINER_COLUMNS;
  return (
    <Card title="Containers">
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
      {listing.pager}
    </Card>
  );
}
