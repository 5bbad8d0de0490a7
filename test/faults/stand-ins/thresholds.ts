/** Constants of the production code that a small cluster would never reach. The bundler lets each run set them. */
import { run } from "../run.ts";

const setters = new Map<string, (isLow: boolean) => void>();

export function adjustable(name: string, set: (isLow: boolean) => void): void {
  setters.set(name, set);
}

export function chooseThresholds(): void {
  for (const name of [...setters.keys()].sort()) {
    const isLow = run.chance.odds(0.3);
    setters.get(name)?.(isLow);
    if (isLow) run.note(() => `${name} is low`);
  }
}
