/** What surrounds every page, and the choice of the page by its address. */
import type { FunctionComponent, JSX } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import { type Address, linkTo, useAddress } from "./address.ts";
import { AppPage } from "./pages/apps/app.tsx";
import { AppsPage } from "./pages/apps/apps.tsx";
import { ContainerPage } from "./pages/containers/container.tsx";
import { NodePage } from "./pages/nodes/node.tsx";
import { NodesPage } from "./pages/nodes/nodes.tsx";
import { OverviewPage } from "./pages/overview.tsx";
import { QueuesPage } from "./pages/queues.tsx";
import { Heading } from "./parts/layout.tsx";
import { Empty } from "./parts/notices.tsx";
import { may, type ROLES } from "./roles.ts";
import { useSession } from "./session.ts";
import { type Theme, ThemeContext } from "./theme.ts";

interface Section {
  readonly name: string;
  /** In the menu. */
  readonly title?: string;
  readonly needs: keyof typeof ROLES;
  readonly List?: FunctionComponent<Pick<Address, "query">>;
  readonly Item?: FunctionComponent<{ id: string; query: Address["query"] }>;
}

const SECTIONS: readonly Section[] = [
  { name: "", title: "Overview", needs: "listQueues", List: OverviewPage },
  { name: "nodes", title: "Nodes", needs: "listNodes", List: NodesPage, Item: NodePage },
  { name: "queues", title: "Queues", needs: "listQueues", List: QueuesPage },
  { name: "apps", title: "Applications", needs: "listApps", List: AppsPage, Item: AppPage },
  { name: "containers", needs: "listApps", Item: ContainerPage },
];

export function Frame({ onTheme }: { onTheme: (theme: Theme) => void }): JSX.Element {
  const { identity, cluster, signOut } = useSession();
  const other = useContext(ThemeContext) === "dark" ? "light" : "dark";
  const address = useAddress();
  const page = linkTo(address.section, address.item);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(page);
  useEffect(() => {
    if (shown.current === page) return;
    // As after the load of a new page, the keyboard and a screen reader start at its top.
    shown.current = page;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);

  return (
    <>
      <header class="masthead">
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" width="24" height="24" />
          Heddle
        </a>
        <nav aria-label="Pages">
          {SECTIONS.filter(({ title, needs }) => title && may(identity, needs)).map(({ name, title }) => (
            <a key={name} href={linkTo(name)} aria-current={name === address.section ? "page" : undefined}>
              {title}
            </a>
          ))}
          <a href="docs">API</a>
        </nav>
        <div class="account">
          <span class="quiet">
            {identity.tenant ?? identity.role} on {cluster}
          </span>
          <button type="button" onClick={() => onTheme(other)}>
            {other === "dark" ? "Dark" : "Light"} theme
          </button>
          <button type="button" onClick={() => signOut()}>
            Sign out
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Page key={page} {...address} />
      </main>
    </>
  );
}

function Page({ section, item, query }: Address): JSX.Element {
  const { identity } = useSession();
  const { needs, List, Item } = SECTIONS.find(({ name }) => name === section) ?? {};
  if (needs !== undefined && !may(identity, needs)) {
    return (
      <>
        <Heading title="Not for this token" />
        <Empty>A {identity.role} token does not show this page. Sign out, and sign in with an admin token.</Empty>
      </>
    );
  }
  if (item === undefined && List !== undefined) return <List query={query} />;
  if (item !== undefined && Item !== undefined) return <Item id={item} query={query} />;
  return (
    <>
      <Heading title="No such page" />
      <Empty>
        Check the address, or go to the <a href="#/">overview</a>.
      </Empty>
    </>
  );
}
