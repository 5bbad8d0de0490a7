/** The lines of a trace file, plain or gzipped. */
import { readFile } from "node:fs/promises";
import { gunzipSync } from "node:zlib";

const GZIP_MAGIC = Buffer.of(0x1f, 0x8b);

export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

export async function readLines(file: string): Promise<string[]> {
  try {
    const bytes = await readFile(file);
    const plain = bytes.subarray(0, 2).equals(GZIP_MAGIC) ? gunzipSync(bytes) : bytes;
    return new TextDecoder("utf-8", { fatal: true }).decode(plain).split(/\r\n?|\n/);
  } catch (error) {
    const reason = error instanceof TypeError ? "it is not UTF-8 text; save it as UTF-8" : (error as Error).message;
    throw new Error(`Cannot read ${file}: ${reason}`);
  }
}
