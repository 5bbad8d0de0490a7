/** A container's output, as it is written. */
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import stripAnsi from "strip-ansi";
import type { Container, LogStream } from "../../../client/index.ts";
import { Card } from "../../parts/layout.tsx";
import { Empty, Failure } from "../../parts/notices.tsx";
import { useTail } from "./tail.ts";

export function Output({ container }: { container: Container }): JSX.Element {
  const tails = { stdout: useTail(container, "stdout"), stderr: useTail(container, "stderr") };
  const error = tails.stdout?.error ?? tails.stderr?.error;
  const written = (["stdout", "stderr"] as const).filter((stream) => tails[stream]?.text);
  const isAllRead = container.state === "finished" && tails.stdout && tails.stderr;
  return (
    <Card title={`Output of ${container.id}`}>
      {error && <Failure error={error} />}
      {(tails.stdout?.isCut || tails.stderr?.isCut) && (
        <p class="quiet">
          This is only the end. <code>heddle logs {container.id}</code> gives all that is kept.
        </p>
      )}
      {written.map((stream) => (
        <Scroll key={stream} stream={stream} text={tails[stream]?.text ?? ""} />
      ))}
      {written.length === 0 && !error && <Empty>{isAllRead ? "It wrote nothing." : "Nothing yet."}</Empty>}
    </Card>
  );
}

/** It keeps to the end. While the reader has scrolled away from there, the text stands still. */
function Scroll({ stream, text }: { stream: LogStream; text: string }): JSX.Element {
  const box = useRef<HTMLPreElement>(null);
  const [held, setHeld] = useState<string>();
  const shown = held ?? text;
  const toEnd = (): void => box.current?.scrollTo({ top: box.current.scrollHeight });
  useLayoutEffect(() => (held === undefined ? toEnd() : undefined), [shown, held]);
  const onScroll = (): void => {
    const { scrollTop, clientHeight, scrollHeight } = box.current as HTMLPreElement;
    setHeld(scrollHeight - scrollTop - clientHeight < 4 ? undefined : shown);
  };
  return (
    <div class="stream">
      <h3>{stream}</h3>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do */}
      <pre ref={box} tabIndex={0} onScroll={onScroll}>
        {useMemo(() => asOnTerminal(shown), [shown])}
      </pre>
      {held !== undefined && (
        <button type="button" onClick={toEnd}>
          Jump to the end
        </button>
      )}
    </div>
  );
}

/** Without colours, and with each line of a progress bar as it was last drawn. */
function asOnTerminal(text: string): string {
  return stripAnsi(text)
    .split("\n")
    .map((line) => line.split("\r").findLast((drawn) => drawn !== "") ?? "")
    .join("\n");
}
