/** What a violation is reported under. The numbers are those of the invariants in `docs/architecture.md`. */
export const PROMISES = {
  books: "invariants 1, 2 and 10 (the books add up)",
  capacity: "invariant 2 (capacity and max hold)",
  freed: "invariant 3 (room is freed only once the machine has freed it)",
  durable: "invariant 4 (what was announced is true and durable)",
  once: "invariant 5 (everything happens once)",
  index: "invariant 6 (an index never runs twice at once)",
  guarantee: "invariant 7 (borrowers never harm guaranteed work)",
  survival: "invariant 8 (running work is stopped only for cause)",
  isolation: "invariant 9 (tenants are kept apart)",
  progress: "after healing, everything finishes",
  tidiness: "nothing is left behind",
} as const;
