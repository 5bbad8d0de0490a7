/** Changing a container while it runs. */
import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Change, Container } from "../../../client/index.ts";
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { parseDuration } from "../../../protocol/units.ts";
import { amountIn, Dialog, Field, type Values } from "../../parts/forms.tsx";
import { SizeFields, sizeIn } from "../../parts/size-fields.tsx";
import { useSession } from "../../session.ts";

const EFFECTS = {
  Resize: "It keeps its process. Growth waits for room on its node, and memory is never lowered below what is in use.",
  Promote: "It keeps its process, and gets its room to itself once its node and its queue have that much.",
  Demote: "It keeps its process, but gives its room back, and may be evicted when guaranteed work needs that.",
  Renew: "Its lease counts from now, once its node has confirmed it. What happens when it ends stays as it is.",
  "Cancel update": "It stays as it is, and no longer waits for room.",
};

export type ContainerChange = keyof typeof EFFECTS;

/** A master's own container is not the application's to change. */
export function changesOpenTo({
  ask,
  state,
  execution,
  pendingUpdate,
  nextUpdate,
  leaseEndsAt,
}: Container): ContainerChange[] {
  if (ask === MASTER_ASK || state === "stopping" || state === "finished") return [];
  const changes: (ContainerChange | false)[] = [
    "Resize",
    execution === "guaranteed" ? "Demote" : "Promote",
    leaseEndsAt !== undefined && "Renew",
    (nextUpdate ?? pendingUpdate)?.state === "waiting" && "Cancel update",
  ];
  return changes.filter((change) => change !== false);
}

function targetOf(change: Exclude<ContainerChange, "Cancel update">, values: Values): Change {
  if (change === "Resize") return { resources: sizeIn(values) };
  if (change !== "Renew") return { execution: change === "Promote" ? "guaranteed" : "opportunistic" };
  const durationMs = amountIn(values.lease, parseDuration);
  if (durationMs === undefined) throw new Error("Say for how long, such as 1h");
  return { lease: { durationMs } };
}

interface Props {
  container: Container;
  change: ContainerChange;
  onClose(): void;
}

/** It stays open until the change is in force or is denied. Closing it sooner leaves the update pending. */
export function UpdateDialog({ container: { id, resources }, change, onClose }: Props): JSX.Element {
  const { heddle } = useSession();
  const [isPending, setPending] = useState(false);
  const closed = useMemo(() => new AbortController(), []);
  useEffect(() => () => closed.abort(), []);

  const submit = async (values: Values): Promise<void> => {
    if (change === "Cancel update") return heddle.cancelUpdate(id).then(onClose);
    await heddle
      .update(id, targetOf(change, values), { signal: closed.signal, onPending: () => setPending(true) })
      .finally(() => setPending(false));
    onClose();
  };

  return (
    <Dialog title={`${change}: ${id}`} action={change} onSubmit={submit} onClose={onClose}>
      <p>{EFFECTS[change]}</p>
      {change === "Resize" && <SizeFields now={resources} />}
      {change === "Renew" && <Field label="Lease" name="lease" hint="Such as 90m or 2d" />}
      <div role="status">
        {isPending && (
          <p class="notice">
            The update is pending, and stays so if you close this. The application's page says why it waits.
          </p>
        )}
      </div>
    </Dialog>
  );
}
