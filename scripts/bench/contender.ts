/** What is measured of a scheduler, in terms that Heddle and its peers share. */

export const MASTERS = 20;
/** A slot is room for one container of 1 CPU and 1 GiB. */
export const SLOTS_PER_NODE = 32;

export interface Work {
  /** Guaranteed containers of one slot, split evenly among the masters, each of which asks for its part at once. */
  containers: number;
  /** Each runs for a time that is uniform between 0 and this. */
  longestRunMs: number;
  /** A contender that has not finished by then is rated on the exits that its masters have read so far. */
  deadlineMs: number;
}

export interface Throughput {
  /** From the first ask until the masters have read the last exit. */
  perSecond: number;
  /** User and system time of the control plane's process. */
  cpuMsPerContainer: number;
}

/** A running control plane with its simulated fleet. The load comes from other processes than the control plane's. */
export interface Contender {
  throughput(work: Work): Promise<Throughput>;
  /** Milliseconds from an ask for one container until the master has it, one at a time on an idle fleet. */
  askToGrant(count: number): Promise<number[]>;
  /** Milliseconds from asking to grow a running container until its node has the new size, one at a time. */
  growth(count: number): Promise<number[]>;
  stop(): Promise<void>;
}
