/** Resizing and draining a node. Nothing is changed before the plan for exactly what was typed has been shown. */
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Node, ShrinkPlan } from "../../../client/index.ts";
import { describeCost, describeLoss, describeTarget } from "../../../client/wording/index.ts";
import { formatResources, parseDuration } from "../../../protocol/units.ts";
import { amountIn, Dialog, Field, type Values } from "../../parts/forms.tsx";
import { SizeFields, sizeIn } from "../../parts/size-fields.tsx";
import { PagedTable } from "../../parts/table.tsx";
import { useSession } from "../../session.ts";

export type NodeChange = "resize" | "drain" | "undrain";

interface Props {
  node: Node;
  change: NodeChange;
  onClose(): void;
}

export function NodeDialog({ node, change, onClose }: Props): JSX.Element {
  const { heddle } = useSession();
  if (change !== "undrain") return <ShrinkDialog node={node} change={change} onClose={onClose} />;
  return (
    <Dialog
      title={`Undrain ${node.name}`}
      action="Undrain"
      onSubmit={() => heddle.undrainNode(node.name).then(onClose)}
      onClose={onClose}
    >
      <p>It takes work again, and what was to be evicted is spared.</p>
    </Dialog>
  );
}

function ShrinkDialog({ node, change, onClose }: Props): JSX.Element {
  const { heddle } = useSession();
  const [plan, setPlan] = useState<ShrinkPlan>();
  const edits = useRef(0);
  const verb = change === "drain" ? "Drain" : "Resize";

  const submit = async (values: Values): Promise<void> => {
    const planned = edits.current;
    const request = { deadlineMs: amountIn(values.deadline, parseDuration), dryRun: plan === undefined };
    const reply = await (change === "drain"
      ? heddle.drainNode(node.name, request)
      : heddle.resizeNode(node.name, { ...request, resources: sizeIn(values) }));
    if (!reply.dryRun) onClose();
    else if (edits.current === planned) setPlan(reply);
  };
  const dropPlan = (): void => {
    edits.current++;
    setPlan(undefined);
  };

  return (
    <Dialog
      title={`${verb} ${node.name}`}
      action={plan === undefined ? "Show the plan" : verb}
      isDangerous={plan !== undefined}
      onSubmit={submit}
      onInput={dropPlan}
      onClose={onClose}
    >
      {change === "resize" && <SizeFields now={node.capacity} />}
      <Field
        label="Deadline"
        name="deadline"
        hint="Such as 10m. Without one nothing is evicted, and the node waits for its work to end."
      />
      {plan && <Plan plan={plan} />}
    </Dialog>
  );
}

/** It takes the keyboard, so that a screen reader reads it and a second Enter confirms nothing. */
function Plan({ plan }: { plan: ShrinkPlan }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);
  return (
    <div ref={box} class="plan" tabIndex={-1}>
      <p>{describeTarget(plan)}</p>
      {plan.actions.length > 0 && (
        <PagedTable
          label="Plan"
          rows={plan.actions}
          perPage={8}
          keyOf={({ container }) => container}
          columns={[
            { title: "Container", cell: ({ container }) => container },
            { title: "Application", cell: ({ app }) => app },
            { title: "Action", cell: ({ action }) => action },
            { title: "Size", cell: ({ resources }) => formatResources(resources) },
            { title: "CPU time lost", kind: "number", cell: ({ lostCpuSeconds }) => describeLoss(lostCpuSeconds) },
          ]}
        />
      )}
      <p>{describeCost(plan)}</p>
    </div>
  );
}
