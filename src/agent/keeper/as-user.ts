import type { User } from "../driver.ts";

/**
 * Does something with a tenant's rights instead of root's. The change holds for the whole process, which is why the
 * keeper uses no asynchronous file operation.
 */
export function asUser<T>(user: User | undefined, action: () => T): T {
  if (user === undefined) return action();
  const gid = process.getegid?.() ?? 0;
  try {
    process.setgroups?.(user.groups);
    process.setegid?.(user.gid);
    process.seteuid?.(user.uid);
    return action();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(gid);
    process.setgroups?.([]);
  }
}
