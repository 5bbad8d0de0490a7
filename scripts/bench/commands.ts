import { execFileSync } from "node:child_process";
import { Command, ROOT } from "../../test/support/command.ts";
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

/** `heddle --help`, which asks no cluster, beside the part of it that is Node's own start. */
export async function timeStarts(): Promise<Figure[]> {
  const time = (...args: string[]): Promise<number[]> =>
    sample(2, 31, () => timed(async () => execFileSync(process.execPath, args)));
  return [
    ...latencies("help", "`heddle --help`", await time(`${ROOT}dist/heddle.js`, "--help")),
    ...latencies("bareNode", "  Node with an empty module", await time("--input-type=module", "--eval", ";")),
  ];
}
