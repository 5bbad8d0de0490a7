/** A test holds this equal to `engines` in `package.json`. */
export const SUPPORTED_NODES = "^22.19.0 || >=23.11.0";

/** Call it before loading anything else, which on an old Node would fail in some obscure way. */
export function requireNewNode(): void {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  // Node 23 got `process.execve` and type stripping later than Node 22 did.
  if (major >= 24 || (major === 23 && minor >= 11) || (major === 22 && minor >= 19)) return;
  const found = `${process.execPath} is ${process.versions.node}`;
  console.error(`Heddle needs Node ${SUPPORTED_NODES}, and ${found}. Get one from https://nodejs.org.`);
  process.exit(1);
}
