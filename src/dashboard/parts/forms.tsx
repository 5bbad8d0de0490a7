/** Fields, filters, and the dialog that asks before anything is changed. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Parsed } from "../../protocol/units.ts";
import { changeQuery } from "../address.ts";
import { adviceFor } from "./notices.tsx";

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
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it, unlike removing it, gives the keyboard back to the button that opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form onSubmit={submit} onInput={onInput}>
        <h2>{title}</h2>
        {children}
        {error !== undefined && (
          <p class="notice bad" role="alert">
            {adviceFor(error)}
          </p>
        )}
        <div class="controls">
          <button type="button" onClick={onClose}>
            Close
          </button>
          <button type="submit" class={isDangerous ? "danger" : "primary"} aria-disabled={isBusy}>
            {action}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface FilterProps {
  label: string;
  /** In the page's address. */
  name: string;
  value: string | undefined;
}

const TYPING_MS = 150;

export function SearchFilter({ label, name, value = "" }: FilterProps): JSX.Element {
  const [typed, setTyped] = useState(value);
  useEffect(() => setTyped((text) => (text.trim() === value ? text : value)), [value]);
  useEffect(() => {
    if (typed.trim() === value) return undefined;
    const timer = setTimeout(() => changeQuery({ [name]: typed.trim() }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      value={typed}
      onInput={({ currentTarget }) => setTyped(currentTarget.value)}
    />
  );
}

/** `choices` gives the text of each value. The empty value is the default. */
export function ChoiceFilter({
  label,
  name,
  value = "",
  choices,
}: FilterProps & { choices: Record<string, string> }): JSX.Element {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => changeQuery({ [name]: currentTarget.value })}
    >
      {Object.entries(choices).map(([choice, text]) => (
        <option key={choice} value={choice}>
          {text}
        </option>
      ))}
    </select>
  );
}
