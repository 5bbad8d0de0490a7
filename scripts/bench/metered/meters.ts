/** What the metered Worker is told, and what it tells. */

export interface Conditions {
  /** The cluster's clock runs this many times as fast as the real one. */
  readonly speed: number;
  /** Added to every call to an object, and once more, for its commit, to all that leaves the coordinator. */
  readonly delayMs: number;
}

/** Totals since the start, in the units of Cloudflare's bill. */
export interface Meters {
  workerRequests: number;
  /** Calls and alarms, and a twentieth for each incoming socket message. */
  objectRequests: number;
  /** The part of those that went to the coordinator. */
  coordinatorRequests: number;
  rowsWritten: number;
  rowsRead: number;
  /** Of all objects together. */
  awakeMs: number;
}

export const METERS_PATH = "/meters";
