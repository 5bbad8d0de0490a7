/** Where one stream of one container is written. */
import type { App, Container, LogStream } from "../../client/index.ts";
import { jsonLine } from "../display/text.ts";
import { type Format, write } from "../terminal.ts";

/** `raw` is byte for byte. `lines` writes only whole lines, so that several containers never share one. */
export type OutputMode = "raw" | "lines" | "json";

export interface Sink {
  write(bytes: Uint8Array): Promise<void>;
  end(): Promise<void>;
}

const NEWLINE = 0x0a;

/** Output is byte for byte where only one container can be writing. */
export function outputMode({ json }: Format, app?: App): OutputMode {
  if (json) return "json";
  const isSingle = app === undefined || (app.kind === "job" && app.asks.length === 1 && app.asks[0]?.count === 1);
  return isSingle ? "raw" : "lines";
}

export function openSink(mode: OutputMode, container: Container, stream: LogStream): Sink {
  if (mode === "json") return jsonSink(container, stream);
  if (mode === "lines") return lineSink(stream);
  return { write: (bytes) => write(stream, bytes), end: () => Promise.resolve() };
}

function lineSink(stream: LogStream): Sink {
  let held: Uint8Array[] = [];
  const sink: Sink = {
    async write(bytes): Promise<void> {
      const cut = bytes.lastIndexOf(NEWLINE) + 1;
      const lines = cut > 0 ? Buffer.concat([...held, bytes.subarray(0, cut)]) : undefined;
      if (lines !== undefined) held = [];
      if (cut < bytes.length) held.push(bytes.subarray(cut));
      if (lines !== undefined) await write(stream, lines);
    },
    async end(): Promise<void> {
      if (held.length > 0) await sink.write(Uint8Array.of(NEWLINE));
    },
  };
  return sink;
}

function jsonSink({ id, ask, index }: Container, stream: LogStream): Sink {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const emit = async (text: string): Promise<void> => {
    if (text !== "") await write("stdout", jsonLine({ type: "output", container: id, ask, index, stream, text }));
  };
  return { write: (bytes) => emit(decoder.decode(bytes, { stream: true })), end: () => emit(decoder.decode()) };
}
