/** The end of one of a container's streams, kept current. */
import { useState } from "preact/hooks";
import type { Heddle } from "../../../client/heddle.ts";
import type { Container, LogStream } from "../../../client/index.ts";
import { useWatch, type Watch } from "../../attention.ts";
import { isLasting } from "../../live.ts";
import { useSession } from "../../session.ts";

/** A browser takes long to lay out much more. */
const KEPT = 100_000;
const PAINT_MS = 100;

export interface Tail {
  readonly text: string;
  /** Some output came before the text. */
  readonly isCut: boolean;
  readonly error?: Error;
}

interface Source {
  readonly id: string;
  readonly stream: LogStream;
  readonly isFinished: boolean;
}

/** Nothing until it is known whether there is any output. */
export function useTail({ id, state }: Container, stream: LogStream): Tail | undefined {
  const { heddle } = useSession();
  const [tail, setTail] = useState<Tail>();
  const isFinished = state === "finished";
  useWatch(
    async (watch) => {
      const { signal, rest } = watch;
      const show = throttled((latest: Tail) => signal.aborted || setTail(latest));
      while (true) {
        try {
          await read(heddle, { id, stream, isFinished }, watch, show);
          if (isFinished) return;
        } catch (error) {
          if (signal.aborted) return;
          setTail((shown) => ({ text: "", isCut: false, ...shown, error: error as Error }));
          if (isLasting(error)) return;
        }
        await rest();
      }
    },
    [isFinished],
  );
  return tail;
}

/** Following costs a request for each piece, so it is done only for a reader who is there. */
async function read(
  heddle: Heddle,
  { id, stream, isFinished }: Source,
  { signal, isAttended }: Watch,
  show: (tail: Tail) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let tail = { text: "", isCut: false };
  const onGap = (): void => {
    tail = { text: "", isCut: true };
  };
  const follow = isAttended && !isFinished;
  const options = { stream, follow, last: KEPT, signal, onSkipped: onGap, onDropped: onGap, onTailOnly: onGap };
  for await (const bytes of heddle.logs(id, options)) {
    const whole = tail.text + decoder.decode(bytes, { stream: true });
    tail = { text: whole.slice(-KEPT), isCut: tail.isCut || whole.length > KEPT };
    show(tail);
  }
  show(tail);
}

function throttled(paint: (tail: Tail) => void): (tail: Tail) => void {
  let due: Tail | undefined;
  const flush = (): void => {
    paint(due as Tail);
    due = undefined;
  };
  return (tail) => {
    if (due === undefined) setTimeout(flush, PAINT_MS);
    due = tail;
  };
}
