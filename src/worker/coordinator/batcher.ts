/** Callers that come this close together make the object busy. */
const BUSY_WITHIN_MS = 5;
const GATHER_MS = 5;

/**
 * Lets calls share a step, and so a commit, a scheduling pass and a waking of the polls. It gathers only while several
 * callers are busy, so one that is alone never waits.
 */
export class Batcher<Input, Output> {
  readonly #run: (inputs: Input[]) => Output[];
  #batch: { inputs: Input[]; outputs: Promise<Output[]> } | undefined;
  #last = { caller: "", at: -Infinity };

  constructor(run: (inputs: Input[]) => Output[]) {
    this.#run = run;
  }

  async add(caller: string, input: Input): Promise<Output> {
    const now = Date.now();
    const isBusy = caller !== this.#last.caller && now - this.#last.at <= BUSY_WITHIN_MS;
    this.#last = { caller, at: now };
    if (this.#batch === undefined && !isBusy) return this.#run([input])[0] as Output;
    this.#batch ??= this.#gather();
    const position = this.#batch.inputs.push(input) - 1;
    return (await this.#batch.outputs)[position] as Output;
  }

  #gather(): { inputs: Input[]; outputs: Promise<Output[]> } {
    const inputs: Input[] = [];
    const outputs = scheduler.wait(GATHER_MS).then(() => {
      this.#batch = undefined;
      return this.#run(inputs);
    });
    return { inputs, outputs };
  }
}
