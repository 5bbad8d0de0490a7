/** Fields, and the dialog that asks before anything is changed. */
import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Parsed } from "../../protocol/units.ts";
import { Failure } from "./notices.tsx";

/** By the name of the field, without spaces around. */
export type Values = Readonly<Record<string, string | undefined>>;

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  type?: "text" | "password";
  defaultValue?: string;
  placeholder?: string;
  required?: boolean;
  autofocus?: boolean;
}

export function Field({ label, hint, type = "text", ...input }: FieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        type={type as "text"}
        aria-describedby={hint && `${id}-hint`}
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        {...input}
      />
      {hint && (
        <span id={`${id}-hint`} class="quiet">
          {hint}
        </span>
      )}
    </div>
  );
}

/** Nothing for an empty field. */
export function amountIn(text: string | undefined, parse: (text: string) => Parsed): number | undefined {
  if (!text) return undefined;
  const { value, error } = parse(text);
  if (error !== undefined) throw new Error(error);
  return value;
}

interface Submitter {
  submit(event: SubmitEvent): void;
  isBusy: boolean;
  error?: Error;
}

/** A second press while the first is being served does nothing. */
export function useSubmit(act: (values: Values) => Promise<unknown>): Submitter {
  const [progress, setProgress] = useState<Omit<Submitter, "submit">>({ isBusy: false });
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (progress.isBusy) return;
    const fields = [...new FormData(event.currentTarget as HTMLFormElement)];
    setProgress({ isBusy: true });
    act(Object.fromEntries(fields.map(([name, value]) => [name, String(value).trim()]))).then(
      () => setProgress({ isBusy: false }),
      (error: Error) => setProgress({ isBusy: false, error }),
    );
  };
  return { ...progress, submit };
}

interface DialogProps {
  title: string;
  /** The text of the button that goes ahead. */
  action: string;
  isDangerous?: boolean;
  onSubmit(values: Values): Promise<unknown>;
  onInput?(): void;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, action, isDangerous, onSubmit, onInput, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const { submit, isBusy, error } = useSubmit(onSubmit);
  const [mended, setMended] = useState<Error>();
  const edit = (): void => {
    setMended(error);
    onInput?.();
  };
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it, unlike removing it, gives the keyboard back to the button that opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form onSubmit={submit} onInput={edit}>
        <h2>{title}</h2>
        {children}
        {error !== undefined && error !== mended && <Failure error={error} />}
        <div class="controls">
          <button type="button" onClick={onClose}>
            Close
          </button>
          <button
            type="submit"
            class={isDangerous ? "danger" : "primary"}
            aria-disabled={isBusy}
            onClick={ignoreDoubleClick}
          >
            {action}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** The first click may have turned the button into one that confirms. */
function ignoreDoubleClick(event: MouseEvent): void {
  if (event.detail > 1) event.preventDefault();
}
