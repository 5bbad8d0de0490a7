/** The address of a page. It is in the URL's fragment, so one static file serves them all. */
import { useEffect, useState } from "preact/hooks";

export interface Address {
  /** Such as `nodes`; empty for the overview. */
  readonly section: string;
  /** One item of the section, such as a node's name. */
  readonly item: string | undefined;
  readonly query: Readonly<Record<string, string | undefined>>;
}

export function linkTo(section: string, item?: string, query: Address["query"] = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return `#/${section}${item === undefined ? "" : `/${item}`}${search.size > 0 ? `?${search}` : ""}`;
}

export function useAddress(): Address {
  const [address, setAddress] = useState(currentAddress);
  useEffect(() => {
    const follow = (): void => setAddress(currentAddress());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return address;
}

/**
 * Filters are part of the address, so a view can be shared and survives a reload, but Back does not undo each key. A new
 * filter goes back to a listing's first page.
 */
export function changeQuery(change: Address["query"]): void {
  const { section, item, query } = currentAddress();
  location.replace(linkTo(section, item, { ...query, pages: undefined, ...change }));
}

function currentAddress(): Address {
  const [path = "", ...search] = location.hash.split("?");
  const [, section = "", item] = path.split("/");
  return {
    section,
    item: item || undefined,
    query: Object.fromEntries([...new URLSearchParams(search.join("?"))].filter(([, value]) => value !== "")),
  };
}
