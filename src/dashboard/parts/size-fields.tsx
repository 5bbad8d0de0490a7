/** The fields in which a node or a container is given a new size. */
import type { JSX } from "preact";
import type { Resources } from "../../client/index.ts";
import { formatCpu, formatMemory, parseCpu, parseMemory } from "../../protocol/units.ts";
import { amountIn, Field, type Values } from "./forms.tsx";

/** They start empty: memory is shown rounded, and sending that back would change it. */
export function SizeFields({ now }: { now: Resources }): JSX.Element {
  return (
    <div class="fields">
      <Field label="CPU" name="cpu" hint={`Now ${formatCpu(now.cpuMillis)}. Such as 2 or 500m`} />
      <Field label="Memory" name="memory" hint={`Now ${formatMemory(now.memoryMiB)}. Such as 512Mi or 4Gi`} />
    </div>
  );
}

export function sizeIn({ cpu, memory }: Values): Partial<Resources> {
  if (!cpu && !memory) throw new Error("Give a new CPU, a new memory, or both");
  return { cpuMillis: amountIn(cpu, parseCpu), memoryMiB: amountIn(memory, parseMemory) };
}
