/** A test holds this equal to `engines` in `package.json`. */
export const OLDEST_NODE = "22.19.0";

/** Call it before loading anything else, which on an old Node would fail in some obscure way. */
export function requireNewNode(): void {
  if (rank(process.versions.node) >= rank(OLDEST_NODE)) return;
  const found = `${process.execPath} is ${process.versions.node}`;
  console.error(`heddle: Node ${OLDEST_NODE} or later is needed, and ${found}. Get one from https://nodejs.org.`);
  process.exit(1);
}

function rank(version: string): number {
  return version.split(".").reduce((sum, part) => 1000 * sum + Number.parseInt(part, 10), 0);
}
