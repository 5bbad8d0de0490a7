/** The columns that lists of containers choose from. */
import type { JSX } from "preact";
import type { Container } from "../../../client/index.ts";
import {
  counted,
  describeLeaseLeft,
  describeOutcome,
  describeState,
  describeUpdates,
} from "../../../client/wording/index.ts";
import { hasFailed, succeeded } from "../../../protocol/outcomes.ts";
import { formatResources } from "../../../protocol/units.ts";
import { linkTo } from "../../address.ts";
import { Badge } from "../../parts/layout.tsx";
import type { Column } from "../../parts/table.tsx";
import { may } from "../../roles.ts";
import { useSession } from "../../session.ts";

/** A finished container goes by how it ended. */
export function standingOf(container: Container): { state: string; text: string } {
  const { state, outcome } = container;
  if (state !== "finished" || outcome === undefined) return { state, text: describeState(container) };
  if (succeeded(outcome)) return { state: "succeeded", text: "succeeded" };
  return {
    state: hasFailed(outcome) ? "failed" : "finished",
    text: outcome.reason === "exited" ? describeOutcome(outcome) : outcome.reason,
  };
}

export function NodeLink({ name }: { name: string }): JSX.Element {
  return may(useSession().identity, "listNodes") ? <a href={linkTo("nodes", name)}>{name}</a> : <span>{name}</span>;
}

export const CONTAINER_COLUMNS = {
  container: { title: "Container", cell: ({ id }) => <a href={linkTo("containers", id)}>{id}</a> },
  app: { title: "Application", cell: ({ app }) => <a href={linkTo("apps", app)}>{app}</a> },
  ask: { title: "Ask", kind: "name", cell: ({ ask, index }) => `${ask}[${index}]` },
  node: { title: "Node", kind: "name", cell: ({ node }) => <NodeLink name={node} /> },
  state: {
    title: "State",
    cell: (container) => (
      <>
        <Badge {...standingOf(container)} />
        {container.failures && container.state !== "finished" ? (
          <span class="remark">after {counted(container.failures, "failure")}</span>
        ) : null}
      </>
    ),
  },
  type: { title: "Type", cell: ({ execution }) => execution },
  size: {
    title: "Size",
    cell: (container) => (
      <>
        {formatResources(container.resources)}
        <span class="remark">{describeUpdates(container)}</span>
      </>
    ),
  },
  lease: { title: "Lease", cell: describeLeaseLeft },
} satisfies Record<string, Column<Container>>;
