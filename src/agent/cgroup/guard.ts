/**
 * Keeps the kernel from running out of memory while any is borrowed. Its OOM killer cannot be left to pick borrowers:
 * it passes over a process that is exiting, or that it killed 2 s ago, whatever that still holds, and takes a
 * guaranteed one next. So `memory.high` is set ahead of time on the group of all containers. Past that the kernel slows
 * their growth to a crawl and kills nothing, which gives the keeper time to evict, and the victims time to die.
 *
 * A crawl still gets there if the keeper is stalled or dead, so the brake belongs to a process of its own, which kills
 * every borrower at a second, higher level. It is a shell, as that costs a fraction of Node's memory. Its writes can
 * also take long, since they drop cache.
 */
import { type ChildProcess, spawn } from "node:child_process";
import { ifPresent } from "../data-directory.ts";
import { MiB } from "../keeper/enclosure.ts";
import { read, write } from "./files.ts";

/** Half of what the usual `evictAt` leaves. Here the kernel holds a thread to about 6 MiB a second. */
const LAST_RESORT = 1.025;
/** The kernel does not slow a group that is less than 1.3% over, so a level need not follow every small change. */
const TOLERANCE = 0.005;
const LOOK_EVERY_MS = 250;
/** A borrower that takes longer to die is stuck in the kernel, and guaranteed work must not wait for it for ever. */
export const LONGEST_DEATH_MS = 10_000;
/** Values of a setting that has no effect, as a container's group can have no children anyway. */
const MARKS = { owner: "max", borrower: 0, dying: 1 };

/** In the group of all containers, with both levels in bytes. It ends when nothing is borrowed, or the level is changed. */
const SCRIPT = `
  level=$1 last_resort=$2
  is_past_last_resort() {
    read -r used < memory.current
    [ "$used" -gt "$last_resort" ] || return
    while read -r kind bytes; do
      case $kind in active_file | inactive_file | slab_reclaimable) used=$((used - bytes)) ;; esac
    done < memory.stat
    [ "$used" -gt "$last_resort" ]
  }
  is_marked() {
    read -r mark < "$1/cgroup.max.depth" && [ "$mark" = "$2" ] && read -r _ populated < "$1/cgroup.events" && [ "$populated" = 1 ]
  }
  any_marked() {
    for group in */; do is_marked "$group" "$1" && return; done
  }
  evict() {
    echo 0 > "$1/pids.max"
    echo 1 > "$1/cgroup.kill"
    echo max > "$1/cpu.max"
    echo 0 > "$1/cpu.idle"
    echo ${MARKS.dying} > "$1/cgroup.max.depth"
  }

  echo "$level" > memory.high || exit
  waited_ms=0
  while sleep ${LOOK_EVERY_MS / 1000} && read -r high < memory.high && [ "$high" = "$level" ]; do
    if any_marked ${MARKS.borrower}; then
      waited_ms=0
      is_past_last_resort && for group in */; do is_marked "$group" ${MARKS.borrower} && evict "$group"; done
    elif [ "$waited_ms" -lt ${LONGEST_DEATH_MS} ] && any_marked ${MARKS.dying}; then
      waited_ms=$((waited_ms + ${LOOK_EVERY_MS}))
    else
      echo max > memory.high
      exit
    fi
  done
  exit 1
`;

export function markForGuard(group: string, mark: keyof typeof MARKS): void {
  write(group, "cgroup.max.depth", MARKS[mark]);
}

export function wasEvictedByGuard(group: string): boolean {
  return ifPresent(() => read(group, "pids.max")) === "0";
}

export class Guard {
  readonly subtree: string;
  readonly #onLifted: () => void;
  #process: ChildProcess | undefined;
  /** Unknown at first, as an earlier keeper may have left any. */
  #levelMiB: number | undefined;

  /** `onLifted` is for when the process has found no borrower, as one may have come just after it looked. */
  constructor(subtree: string, onLifted: () => void) {
    this.subtree = subtree;
    this.#onLifted = onLifted;
  }

  get isOn(): boolean {
    return this.#process !== undefined;
  }

  /** Infinite if the brake is off. */
  get levelMiB(): number {
    return this.#levelMiB ?? Number.POSITIVE_INFINITY;
  }

  /** To be repeated, which also replaces a process that has died. */
  brakeAt(levelMiB: number): void {
    if (this.isOn && Math.abs(levelMiB - this.levelMiB) <= TOLERANCE * levelMiB) return;
    this.#levelMiB = levelMiB;
    this.#process = undefined;
    const levels = [levelMiB * MiB, Math.ceil(LAST_RESORT * levelMiB * MiB)].map(String);
    try {
      const started = spawn("/bin/sh", ["-c", SCRIPT, "heddle-guard", ...levels], {
        cwd: this.subtree,
        stdio: "ignore",
      });
      const onEnd = (result: unknown): void => {
        if (this.#process !== started) return;
        this.#process = undefined;
        if (result === 0) this.#onLifted();
      };
      this.#process = started.on("exit", onEnd).on("error", onEnd);
    } catch {
      // The machine is short of memory or processes, and the keeper must go on to free some.
    }
  }

  lift(): void {
    if (this.#levelMiB === Number.POSITIVE_INFINITY) return;
    this.#levelMiB = Number.POSITIVE_INFINITY;
    this.#process = undefined;
    ifPresent(() => write(this.subtree, "memory.high", "max"));
  }
}
