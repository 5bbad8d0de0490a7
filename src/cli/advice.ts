/** An error whose next step is known where it arises. */
export class AdvisedError extends Error {
  /** What to do about it, for a line of its own. */
  readonly step: string | undefined;

  constructor(cause: string, step?: string) {
    super(cause);
    this.step = step;
  }
}
