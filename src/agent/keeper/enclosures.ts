/** Gives each container the enclosure that its record calls for, so a change of driver leaves running work as it is. */
import { Group } from "../cgroup/group.ts";
import { codeOf } from "../data-directory.ts";
import type { Enclosure } from "./enclosure.ts";
import type { LiveRecord } from "./journal.ts";
import type { ProcessTable } from "./process-table.ts";
import { LaunchFailure } from "./spawn.ts";
import { TreeEnclosure } from "./tree-enclosure.ts";
import { type Tree, Trees } from "./trees.ts";

export class Enclosures {
  readonly #table: ProcessTable;
  readonly #trees: Trees;
  /** A keeper whose containers all have groups never lists the machine's processes. */
  #hasTrees = false;

  constructor(table: ProcessTable) {
    this.#table = table;
    this.#trees = new Trees(table);
  }

  /** For a first process that has just been started. */
  around(pid: number, { dir, user, group, allotment }: LiveRecord, maxProcesses: number): Enclosure {
    if (group === undefined) return this.#enclose(this.#trees.plant(dir, user, pid));
    try {
      const made = new Group(group, this.#table);
      made.create(pid, allotment, maxProcesses);
      return made;
    } catch (error) {
      throw new LaunchFailure(`cannot set up the container's cgroup (${codeOf(error)})`);
    }
  }

  /** For what an earlier keeper started. */
  adopt({ dir, user, group, leader }: LiveRecord): Enclosure {
    return group === undefined ? this.#enclose(this.#trees.adopt(dir, user, leader)) : new Group(group, this.#table);
  }

  /** Brings the given ones up to date, in one pass over the machine. False if a process may have been missed. */
  look(enclosures: Enclosure[]): boolean {
    return !this.#hasTrees || this.#trees.look(enclosures.flatMap(({ tree }) => tree ?? []));
  }

  #enclose(tree: Tree): Enclosure {
    this.#hasTrees = true;
    return new TreeEnclosure(tree, this.#trees, this.#table);
  }
}
