/** A fresh `heddle dev` for each measurement: the Worker as shipped, with authentication and storage on disk. */
import type { Heddle } from "../../src/client/index.ts";
import { TestCluster } from "../../test/support/cluster.ts";

/** What the load needs of a control plane. */
export interface Rig {
  readonly url: string;
  /** The root token, and a client that has it. */
  readonly token: string;
  readonly heddle: Heddle;
}

export async function withRig<T>(measure: (rig: TestCluster) => Promise<T>): Promise<T> {
  const cluster = await TestCluster.start({ agent: false });
  try {
    return await measure(cluster);
  } finally {
    await cluster.stop();
  }
}
