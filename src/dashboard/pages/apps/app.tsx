/** One application: what it asked for, why any of that waits, and what became of its containers. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Heddle } from "../../../client/heddle.ts";
import type { App, Explanation } from "../../../client/index.ts";
import { counted, describeCommand, describeIfAny, describeLease, totalOf } from "../../../client/wording/index.ts";
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { formatResources } from "../../../protocol/units.ts";
import { type Address, linkTo } from "../../address.ts";
import { useLive } from "../../live.ts";
import { formatCount, formatMoment } from "../../measures.ts";
import { Dialog } from "../../parts/forms.tsx";
import { Card, type FactList, Facts, Heading } from "../../parts/layout.tsx";
import { Loaded } from "../../parts/notices.tsx";
import { PagedTable } from "../../parts/table.tsx";
import { useSession } from "../../session.ts";
import { Output } from "../containers/output.tsx";
import { EventList, useEvents } from "./events.tsx";
import { Progress } from "./progress.tsx";
import { Timeline } from "./timeline.tsx";
import { Waits } from "./waits.tsx";

interface Standing {
  readonly app: App;
  readonly explanation: Explanation;
}

async function readStanding(heddle: Heddle, id: string, signal: AbortSignal): Promise<Standing> {
  const [app, explanation] = await Promise.all([heddle.getApp(id, signal), heddle.explainApp(id, signal)]);
  return { app, explanation };
}

export function AppPage({ id, query }: { id: string; query: Address["query"] }): JSX.Element {
  const { heddle } = useSession();
  const live = useLive(
    (client, signal) => readStanding(client, id, signal),
    [],
    ({ app }) => app.finishedAt !== undefined,
  );
  const [isCancelling, setCancelling] = useState(false);
  const state = live.data?.app.state;
  const close = (): void => {
    setCancelling(false);
    live.refresh();
  };
  return (
    <>
      <Heading title={live.data?.app.name ?? id} trail={{ Applications: linkTo("apps") }} badge={state && { state }}>
        {(state === "pending" || state === "running") && (
          <button type="button" onClick={() => setCancelling(true)}>
            Cancel
          </button>
        )}
      </Heading>
      <Loaded live={live}>
        {({ app, explanation }) => (
          <>
            <Facts facts={factsOf(app)} />
            {explanation.asks.length > 0 && <Waits explanation={explanation} />}
            {app.asks.length > 0 && <Asks app={app} />}
            <Course app={app} query={query} />
            {isCancelling && (
              <Dialog
                title={`Cancel ${id}`}
                action="Cancel the application"
                isDangerous
                onSubmit={() => heddle.cancelApp(id).then(close)}
                onClose={close}
              >
                <p>
                  This stops {app.kind === "managed" && "its master and "}its{" "}
                  {counted(totalOf(app, "live"), "live container")}, and drops whatever waits. It cannot be undone.
                </p>
              </Dialog>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function factsOf(app: App): FactList {
  const { tenant, queue, masterContainer } = app;
  return {
    Id: app.id,
    Queue: <a href={linkTo("queues", undefined, { search: tenant })}>{`${tenant}/${queue}`}</a>,
    Kind: app.kind,
    Priority: app.priority !== 0 && app.priority,
    Attempt: app.attempt > 0 && app.attempt,
    Master: masterContainer && <a href={linkTo("containers", masterContainer)}>{masterContainer}</a>,
    Holds: describeIfAny(app.resources),
    Submitted: formatMoment(app.submittedAt),
    Finished: formatMoment(app.finishedAt),
    Message: app.message,
  };
}

function Asks({ app: { asks } }: { app: App }): JSX.Element {
  return (
    <Card title="Asks">
      <PagedTable
        label="Asks"
        rows={asks}
        keyOf={({ name }) => name}
        columns={[
          { title: "Ask", cell: ({ name }) => name },
          { title: "Succeeded", cell: (ask) => <Progress countOf={(field) => ask[field]} /> },
          { title: "Live", kind: "number", cell: ({ live }) => formatCount(live) },
          { title: "Waiting", kind: "number", cell: ({ waiting }) => formatCount(waiting) },
          { title: "Each", cell: ({ resources }) => formatResources(resources) },
          { title: "Type", cell: ({ execution = "guaranteed", gang }) => `${execution}${gang ? " gang" : ""}` },
          asks.some(({ lease }) => lease) && { title: "Lease", cell: ({ lease }) => lease && describeLease(lease) },
          { title: "Command", kind: "text", cell: ({ command }) => command && <code>{describeCommand(command)}</code> },
        ]}
      />
    </Card>
  );
}

/** The views that follow its events. */
function Course({ app, query }: { app: App; query: Address["query"] }): JSX.Element {
  const events = useEvents(app);
  return (
    <>
      <Timeline app={app} events={events.data ?? []} query={query} />
      {(app.kind === "managed" || totalOf(app, "count") === 1) && <MainOutput app={app} />}
      <EventList events={events} />
    </>
  );
}

/** Of its master or its only index, in their latest container. That changes only with an event. */
function MainOutput({ app: { id, kind, cursor } }: { app: App }): JSX.Element | undefined {
  const query = { app: id, ask: kind === "managed" ? MASTER_ASK : undefined, order: "newest", limit: 1 } as const;
  const { data } = useLive(
    (heddle, signal) => heddle.listContainers(query, signal),
    [cursor],
    () => true,
  );
  const [container] = data?.items ?? [];
  return container && <Output key={container.id} container={container} />;
}
