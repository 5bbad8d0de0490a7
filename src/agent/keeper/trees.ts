/** Which processes belong to which container. */
import type { User } from "../driver.ts";
import type { ProcessIdentity, ProcessInfo, ProcessTable } from "./process-table.ts";

export interface Tree {
  readonly dir: string;
  readonly user: User | undefined;
  /** The process that the container began with. It leads a session and a process group. Absent if that is not proved. */
  readonly leader: number | undefined;
  /** The living, as of the last look. */
  readonly members: Map<number, ProcessInfo>;
}

/**
 * A process is a container's if it is in its session, was born to one that is, or carries its marker. Each is judged
 * once, when first seen, so a look costs one listing of the machine and a read for each newcomer.
 */
export class Trees {
  readonly #table: ProcessTable;
  readonly #byDir = new Map<string, Tree>();
  readonly #byLeader = new Map<number, Tree>();
  /** `null` for a process that is nobody's. */
  readonly #owners = new Map<number, Tree | null>();

  constructor(table: ProcessTable) {
    this.#table = table;
  }

  /** For a child of this process that has not been waited for, whose id therefore cannot have been used again. */
  plant(dir: string, user: User | undefined, leader: number | undefined): Tree {
    const tree: Tree = { dir, user, leader, members: new Map() };
    this.#byDir.set(dir, tree);
    if (leader !== undefined) {
      this.#byLeader.set(leader, tree);
      this.#disown(leader);
    }
    return tree;
  }

  /** For what an earlier keeper started. The leader's id may be a stranger's by now. Call it before the first look. */
  adopt(dir: string, user: User | undefined, leader: ProcessIdentity | undefined): Tree {
    if (this.#byDir.size === 0) this.#table.list();
    const isSame = leader !== undefined && this.#table.info(leader.pid)?.birth === leader.birth;
    return this.plant(dir, user, isSame ? leader.pid : undefined);
  }

  remove(tree: Tree): void {
    this.#byDir.delete(tree.dir);
    if (tree.leader !== undefined && this.#byLeader.get(tree.leader) === tree) this.#byLeader.delete(tree.leader);
  }

  /**
   * Finds newcomers, and reads the members of the given trees again. False if a process may have been missed, as when
   * one forked and ended between the listing and its turn.
   */
  look(reread: Iterable<Tree>): boolean {
    const listed = new Set(this.#table.list());
    for (const pid of this.#owners.keys()) if (!listed.has(pid)) this.#disown(pid);
    let isComplete = true;
    for (const tree of reread) {
      for (const { pid, birth } of tree.members.values()) {
        const info = this.#table.info(pid);
        // One that has ended is left for the loop below to find as such.
        if (info?.birth === birth) tree.members.set(pid, info);
        else this.#disown(pid);
      }
    }
    for (const pid of listed) {
      // A leader's own end is always followed by another look.
      if (this.#ownerOf(pid) === undefined && !this.#byLeader.has(pid)) isComplete = false;
    }
    return isComplete;
  }

  /** Reaches the leader's process group, and every member that has left it. */
  signal(tree: Tree, name: NodeJS.Signals): void {
    const members = [...tree.members.values()];
    if (tree.leader !== undefined && members.some(({ session }) => session === tree.leader)) signal(-tree.leader, name);
    for (const { pid } of members) signal(pid, name);
  }

  #disown(pid: number): void {
    this.#owners.get(pid)?.members.delete(pid);
    this.#owners.delete(pid);
  }

  /** Undefined if the process could not be judged. */
  #ownerOf(pid: number): Tree | null | undefined {
    if (this.#owners.has(pid)) return this.#owners.get(pid);
    this.#owners.set(pid, null);
    if (this.#byDir.size === 0) return null;
    const info = this.#table.info(pid);
    if (info === undefined) return undefined;
    const owner = this.#byLeader.get(info.session) ?? this.#ownerOf(info.parent) ?? this.#markedOwnerOf(pid);
    if (owner === undefined) this.#owners.delete(pid);
    else this.#owners.set(pid, owner);
    owner?.members.set(pid, info);
    return owner;
  }

  /** A marker counts only on a process of the container's own user, so no tenant can load its use onto another. */
  #markedOwnerOf(pid: number): Tree | null | undefined {
    const uid = this.#table.uid(pid);
    if (uid === undefined) return undefined;
    const isOfUser = ({ user }: Tree): boolean => (user?.uid ?? process.getuid?.()) === uid;
    const sibling = this.#byDir.values().find(isOfUser);
    if (sibling === undefined) return null;
    const marker = this.#table.marker(pid, sibling.user);
    if (marker === "unsettled") return undefined;
    const tree = this.#byDir.get(marker.dir ?? "");
    return tree !== undefined && isOfUser(tree) ? tree : null;
  }
}

/** A negative target is a process group. */
export function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // It has just ended, or has taken on rights above ours. The next look tells which.
  }
}
