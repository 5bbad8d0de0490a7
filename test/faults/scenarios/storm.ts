/** A small cluster does a little of everything while faults strike. Then all is healed, and it must come to rest. */
import { DISASTERS } from "../disasters.ts";
import type { MachineSpec } from "../fleet/machine.ts";
import { run } from "../run.ts";
import { RULES } from "../users/demands.ts";
import { Users } from "../users/users.ts";
import { world } from "../world.ts";
import { createWorld } from "./create-world.ts";
import { comeToRest } from "./rest.ts";

export async function storm(): Promise<void> {
  const { chance } = run;
  createWorld(someFleet(), RULES);
  const users = new Users();
  await users.setUp();
  run.chooseHazards();
  for (const machine of world.machines) machine.powerOn();

  const lengthMs = chance.between(30_000, 80_000);
  const often = (most: number, act: () => void): void => {
    for (let times = chance.between(0, most); times > 0; times--) setTimeout(act, chance.between(0, lengthMs));
  };
  for (let apps = chance.between(3, 6); apps > 0; apps--) users.planSubmission(chance.between(0, lengthMs / 2));
  const habits = users.chooseHabits();
  often(16, () => chance.pick(habits)?.());
  const disasters = Object.keys(DISASTERS).filter(() => chance.odds(0.5));
  const lasting: Promise<void>[] = [];
  if (disasters.length > 0) often(6, () => lasting.push(strike(chance.pick(disasters), users)));

  await run.sleep(lengthMs + 1);
  await Promise.all(lasting);
  run.endHazards();
  run.note(() => "ALL IS HEALED");
  await comeToRest(users);
}

async function strike(name: string, users: Users): Promise<void> {
  const { victim, undo } = DISASTERS[name](users) ?? {};
  if (victim !== undefined) run.fault(name, victim);
  if (undo === undefined) return;
  await run.sleep(run.chance.odds(0.5) ? run.chance.span(100, 10_000) : run.chance.between(20_000, 60_000));
  run.note(() => `OVER ${name}: ${victim}`);
  undo();
}

function someFleet(): MachineSpec[] {
  const { chance } = run;
  return Array.from({ length: chance.pick([3, 3, 4]) }, (_, i) => {
    const isOdd = i >= 2 && chance.odds(0.3);
    const skewMs = chance.maybe(0.5, chance.pick([-1, 1]) * chance.span(100, 86_400_000));
    if (skewMs !== undefined) run.fault("clock skew", `m${i} by ${skewMs} ms`);
    return {
      name: `m${i}`,
      capacity: { cpuMillis: 4000, memoryMiB: 8192, gpus: i === 0 ? 2 : 0 },
      labels: { zone: i % 2 === 0 ? "a" : "b" },
      polls: chance.odds(0.15),
      skewMs,
      transient: isOdd,
      endsInMs: isOdd ? chance.maybe(0.5, 60_000) : undefined,
      tenants: i >= 2 ? chance.maybe(0.3, ["blue"]) : undefined,
    };
  });
}
