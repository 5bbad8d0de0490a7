/** Virtual time. A step is one thing that happens to one party, and all that its promises then do. */

export const EPOCH = Date.UTC(2030, 0, 1);

/** One run of a program: an object, the Worker, an agent or a client. Nothing more happens to one that has died. */
export class Party {
  /** Where it is on the network. Its successor is in the same place. */
  readonly site: string;
  /** How far its clock is ahead of the true time. */
  readonly skewMs: number;
  isAlive = true;
  /** Its timers and open calls, which keep an object from being evicted. */
  engagements = 0;
  /** Lets something leave it. An object's holds that back until its writes are committed. */
  gate: (leave: () => void) => void = (leave) => {
    if (this.isAlive) leave();
  };

  constructor(site: string, skewMs = 0) {
    this.site = site;
    this.skewMs = skewMs;
  }
}

export interface Plan {
  readonly at: number;
  readonly party: Party;
  /** Absent once it has happened or been called off. */
  happen: (() => void) | undefined;
}

export class Timeline {
  now = EPOCH;
  steps = 0;
  /** Whoever causes the faults, and whatever else is no program's doing. */
  readonly nature = new Party("nature");
  /** Whose step this is. */
  party = this.nature;
  /** The last is the next. Of two that are due together, the one planned first happens first. */
  readonly #plans: Plan[] = [];

  after(delayMs: number, party: Party, happen: () => void): Plan {
    const plan = { at: this.now + Math.max(Math.ceil(delayMs), 0), party, happen };
    let [low, high] = [0, this.#plans.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#plans[middle].at > plan.at) low = middle + 1;
      else high = middle;
    }
    this.#plans.splice(low, 0, plan);
    return plan;
  }

  /** Takes steps until `isOver` says so after one, or nothing is planned. */
  run(isOver: () => boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      // A tick that is asked for from a microtask comes once all microtasks have run. The event loop never gets a
      // turn, so nothing in real time can have a say in the order.
      const afterPromises = (): void => process.nextTick(step);
      const step = (): void => {
        try {
          if (isOver() || !this.#takeStep()) resolve();
          else void SETTLED.then(afterPromises);
        } catch (error) {
          reject(error);
        }
      };
      void SETTLED.then(afterPromises);
    });
  }

  #takeStep(): boolean {
    for (let plan = this.#plans.pop(); plan !== undefined; plan = this.#plans.pop()) {
      const { at, party, happen } = plan;
      if (happen === undefined || !party.isAlive) continue;
      plan.happen = undefined;
      this.now = at;
      this.party = party;
      this.steps += 1;
      happen();
      return true;
    }
    return false;
  }
}

const SETTLED = Promise.resolve();

export function callOff(plan: Plan | undefined): void {
  if (plan !== undefined) plan.happen = undefined;
}
