import { Command } from "../../test/support/command.ts";
import { type Figure, latencies, sample, timed } from "./figures.ts";
import type { Rig } from "./rig.ts";

/** Each `heddle` command from the start of its process to its exit. */
export async function timeCommands({ url, token }: Rig, prefix: string, lines: string[]): Promise<Figure[]> {
  const env = { HEDDLE_URL: url, HEDDLE_TOKEN: token };
  const figures: Figure[] = [];
  for (const line of lines) {
    const run = async (): Promise<void> => {
      const { code, stderr } = await new Command(line.split(" "), { env }).result;
      if (code !== 0) throw new Error(stderr);
    };
    figures.push(...latencies(`${prefix} ${line}`, `  \`heddle ${line}\``, await sample(1, 5, () => timed(run))));
  }
  return figures;
}
