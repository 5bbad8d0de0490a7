/** Changing a container while it runs. */
import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Container } from "../../../client/index.ts";
import { Dialog, type Values } from "../../parts/forms.tsx";
import { SizeFields, sizeIn } from "../../parts/size-fields.tsx";
import { useSession } from "../../session.ts";

const EFFECTS = {
  Resize: "It keeps its process. Growth waits for room on its node, and memory is never lowered below what is in use.",
  Promote: "It keeps its process, and gets its room to itself once its node and its queue have that much.",
  Demote: "It keeps its process, but gives its room back, and may be evicted when guaranteed work needs that.",
  "Cancel update": "It stays as it is, and no longer waits for room.",
};

export type ContainerChange = keyof typeof EFFECTS;

export function changesOpenTo({ state, execution, pendingUpdate, nextUpdate }: Container): ContainerChange[] {
  if (state === "stopping" || state === "finished") return [];
  const isWaiting = (nextUpdate ?? pendingUpdate)?.state === "waiting";
  return [
    "Resize",
    execution === "guaranteed" ? "Demote" : "Promote",
    ...(isWaiting ? (["Cancel update"] as const) : []),
  ];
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
    const target =
      change === "Resize"
        ? { resources: sizeIn(values) }
        : ({ execution: change === "Promote" ? "guaranteed" : "opportunistic" } as const);
    await heddle
      .update(id, target, { signal: closed.signal, onPending: () => setPending(true) })
      .finally(() => setPending(false));
    onClose();
  };

  return (
    <Dialog title={`${change}: ${id}`} action={change} onSubmit={submit} onClose={onClose}>
      <p>{EFFECTS[change]}</p>
      {change === "Resize" && <SizeFields now={resources} />}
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
