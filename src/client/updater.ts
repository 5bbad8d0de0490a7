import type { Resources } from "../protocol/resources.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Lease } from "../protocol/schemas/leases.ts";
import type { Change } from "./updates.ts";

/**
 * How a master and an operator alike change a live container. Each call resolves with the container once the change is
 * in force, or rejects with an `UpdateError`. None has to be awaited.
 */
export abstract class Updater {
  /**
   * Changes any of size, execution type and lease, whole or not at all, without a restart.
   *
   * @example
   * await master.update("c-7", { resources: { memoryMiB: 8192 }, execution: "guaranteed", timeoutMs: 30_000 });
   */
  abstract update(container: string, change: Change): Promise<Container>;

  /** Cancels the container's waiting update, whoever asked for it. One that was sent to its node runs to its end. */
  abstract cancelUpdate(container: string): Promise<Container>;

  /** `update` of the size alone. */
  resize(container: string, resources: Partial<Resources>, rest: Omit<Change, "resources"> = {}): Promise<Container> {
    return this.update(container, { ...rest, resources });
  }

  /** `update` to a guaranteed container. */
  promote(container: string, rest: Omit<Change, "execution"> = {}): Promise<Container> {
    return this.update(container, { ...rest, execution: "guaranteed" });
  }

  /** `update` to an opportunistic container. */
  demote(container: string, rest: Omit<Change, "execution"> = {}): Promise<Container> {
    return this.update(container, { ...rest, execution: "opportunistic" });
  }

  /**
   * `update` of the lease alone, which then counts from now. It disturbs no update that waits.
   *
   * @example
   * if (event.type === "container.expiring") master.renew(event.container.id, { durationMs: 600_000 });
   */
  renew(container: string, lease: Lease, rest: Pick<Change, "version"> = {}): Promise<Container> {
    return this.update(container, { ...rest, lease });
  }
}
