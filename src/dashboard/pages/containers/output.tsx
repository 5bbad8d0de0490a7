/** The end of a container's output, as it is written. */
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import stripAnsi from "strip-ansi";
import { ConnectionError, isRefused } from "../../../client/errors.ts";
import type { Heddle } from "../../../client/heddle.ts";
import type { LogStream } from "../../../client/index.ts";
import type { Address } from "../../address.ts";
import { untilNextRead, useWhileVisible } from "../../attention.ts";
import { ChoiceFilter } from "../../parts/forms.tsx";
import { Card } from "../../parts/layout.tsx";
import { adviceFor, Empty } from "../../parts/notices.tsx";
import { useSession } from "../../session.ts";

/** A browser takes long to lay out much more. */
const KEPT = 100_000;
const PAINT_MS = 100;

interface Props {
  container: string;
  stream: LogStream;
}

interface Reading {
  readonly text: string;
  /** Some output came before the text. */
  readonly isCut: boolean;
  readonly hasEnded?: boolean;
  readonly error?: Error;
}

export function Output({ container, query }: { container: string; query: Address["query"] }): JSX.Element {
  const stream = query.stream === "stderr" ? "stderr" : "stdout";
  const choice = (
    <ChoiceFilter label="Stream" name="stream" value={query.stream} choices={{ "": "stdout", stderr: "stderr" }} />
  );
  return (
    <Card title={`Output of ${container}`} controls={choice}>
      <Stream key={stream} container={container} stream={stream} />
    </Card>
  );
}

function Stream({ container, stream }: Props): JSX.Element {
  const { heddle } = useSession();
  const [{ text, isCut, hasEnded, error }, setReading] = useState<Reading>({ text: "", isCut: false });
  useWhileVisible((signal) => follow(heddle, { container, stream }, setReading, signal), []);

  const box = useRef<HTMLPreElement>(null);
  // It keeps to the end, unless the reader has scrolled away from there.
  const isAtEnd =
    box.current === null || box.current.scrollTop + box.current.clientHeight >= box.current.scrollHeight - 4;
  useLayoutEffect(() => {
    if (isAtEnd) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [text]);
  const plain = useMemo(() => asOnTerminal(text), [text]);

  return (
    <>
      {error && (
        <p class="notice bad" role="alert">
          {adviceFor(error)}
        </p>
      )}
      {isCut && (
        <p class="quiet">
          This is only the end. <code>heddle logs {container}</code> gives all that is kept.
        </p>
      )}
      {text !== "" && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do
        <pre ref={box} class="output" tabIndex={0}>
          {plain}
        </pre>
      )}
      {text === "" && !error && (
        <Empty>{hasEnded ? `It wrote nothing to ${stream}.` : `Nothing on ${stream} yet.`}</Empty>
      )}
    </>
  );
}

/** Without colours, and with each line of a progress bar as it was last drawn. */
function asOnTerminal(text: string): string {
  return stripAnsi(text)
    .split("\n")
    .map((line) => line.split("\r").findLast((drawn) => drawn !== "") ?? "")
    .join("\n");
}

/** After a failure that may pass, it starts again from the end as that is then. */
async function follow(
  heddle: Heddle,
  { container, stream }: Props,
  show: (reading: Reading) => void,
  signal: AbortSignal,
): Promise<void> {
  let reading: Reading = { text: "", isCut: false };
  let isPaintDue = false;
  const paint = (): void => {
    isPaintDue = false;
    if (!signal.aborted) show(reading);
  };
  const note = (news: Partial<Reading>): void => {
    reading = { ...reading, ...news };
    if (!isPaintDue) setTimeout(paint, PAINT_MS);
    isPaintDue = true;
  };
  while (!signal.aborted) {
    const decoder = new TextDecoder();
    let [text, isCut] = ["", false];
    const onGap = (): void => {
      [text, isCut] = ["", true];
    };
    try {
      const options = { stream, follow: true, last: KEPT, signal, onSkipped: onGap, onDropped: onGap };
      for await (const bytes of heddle.logs(container, options)) {
        const whole = text + decoder.decode(bytes, { stream: true });
        [text, isCut] = [whole.slice(-KEPT), isCut || whole.length > KEPT];
        note({ text, isCut, error: undefined });
      }
      return note({ hasEnded: true, error: undefined });
    } catch (error) {
      note({ error: error as Error });
      if (!(error instanceof ConnectionError || isRefused(error, "node-unreachable", "unavailable", "rate-limited")))
        return;
      await untilNextRead(0, signal);
    }
  }
}
