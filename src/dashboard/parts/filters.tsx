/** Controls that choose what a page shows, by changing its address. */
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { changeQuery } from "../address.ts";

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
  value,
  choices,
}: FilterProps & { choices: Record<string, string> }): JSX.Element {
  return (
    <select
      aria-label={label}
      value={chosen(value, choices) ?? ""}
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

/** What an address says, if that is one of the choices and not the default. */
export function chosen<Choice extends string>(
  value: string | undefined,
  choices: Record<Choice, string>,
): Exclude<Choice, ""> | undefined {
  return Object.keys(choices).find(
    (choice): choice is Exclude<Choice, ""> => choice !== "" && choice === value?.toLowerCase(),
  );
}
