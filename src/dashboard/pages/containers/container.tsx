/** One container: its terms, its output and its use. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Container } from "../../../client/index.ts";
import { describeLeaseLeft, describeOutcome, describeUpdates, describeUsage } from "../../../client/wording/index.ts";
import { formatDuration, formatMemory, formatResources } from "../../../protocol/units.ts";
import { linkTo } from "../../address.ts";
import { useLive } from "../../live.ts";
import { formatMoment } from "../../measures.ts";
import { type FactList, Facts, Heading } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/notices.tsx";
import { UsageCharts } from "../../parts/usage-charts.tsx";
import { NodeLink, standingOf } from "./columns.tsx";
import { Output } from "./output.tsx";
import { type ContainerChange, changesOpenTo, UpdateDialog } from "./update-dialog.tsx";

export function ContainerPage({ id }: { id: string }): JSX.Element {
  const live = useLive(
    (heddle, signal) => heddle.getContainer(id, signal),
    [],
    ({ state }) => state === "finished",
  );
  const [change, setChange] = useState<ContainerChange>();
  const { data } = live;
  const close = (): void => {
    setChange(undefined);
    live.refresh();
  };
  return (
    <>
      <Heading
        title={id}
        trail={{ Applications: linkTo("apps"), ...(data && { [data.app]: linkTo("apps", data.app) }) }}
        badge={data && standingOf(data)}
      >
        {data &&
          changesOpenTo(data).map((open) => (
            <button key={open} type="button" onClick={() => setChange(open)}>
              {open}
            </button>
          ))}
      </Heading>
      <Loaded live={live}>
        {(container) => (
          <>
            <Facts facts={factsOf(container)} />
            <Output container={container} />
            {container.state !== "finished" && (
              <UsageCharts
                of={container}
                limitsOf={({ key }) => [{ label: "Size", colour: "capacity", amount: container.resources[key] }]}
              />
            )}
            {change && container.state !== "finished" && (
              <UpdateDialog container={container} change={change} onClose={close} />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function factsOf(container: Container): FactList {
  const { ask, index, outcome, address, ports = {}, startedAt, finishedAt } = container;
  return {
    Ask: `${ask}[${index}]`,
    Node: <NodeLink name={container.node} />,
    "Earlier failures": container.failures,
    Type: container.execution,
    Size: formatResources(container.resources),
    Update: describeUpdates(container),
    Lease: describeLeaseLeft(container),
    Use: describeUsage(container.usage),
    Ports: Object.entries(ports)
      .map(([name, port]) => `${name}=${address}:${port}`)
      .join(" "),
    Outcome: outcome && describeOutcome(outcome),
    "Peak memory": outcome?.peakMemoryMiB !== undefined && formatMemory(outcome.peakMemoryMiB),
    Started: formatMoment(startedAt),
    Ran: startedAt && finishedAt && `for ${formatDuration(finishedAt - startedAt)}`,
    Finished: formatMoment(finishedAt),
  };
}
