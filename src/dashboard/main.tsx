/** The dashboard: whoever is signed in gets the pages, and anyone else the form. */
import "./style/main.css";
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isRefused } from "../client/errors.ts";
import { Frame } from "./frame.tsx";
import { SignIn } from "./pages/sign-in.tsx";
import { adviceFor } from "./parts/notices.tsx";
import {
  type Credentials,
  connect,
  forgetCredentials,
  onChangeInOtherTab,
  type Session,
  SessionContext,
  saveCredentials,
  savedCredentials,
  takeLinkedCredentials,
} from "./session.ts";
import { ThemeContext, useThemeChoice } from "./theme.ts";

type Standing = { state: "checking" } | { state: "out"; reason?: string } | { state: "in"; session: Session };

function Dashboard(): JSX.Element {
  const [theme, chooseTheme] = useThemeChoice();
  const [standing, setStanding] = useState<Standing>({ state: "checking" });

  const signOut = (reason?: string): void => {
    forgetCredentials();
    setStanding({ state: "out", reason });
  };

  const signIn = async (credentials: Credentials | undefined): Promise<void> => {
    if (credentials === undefined) return setStanding({ state: "out" });
    try {
      const heddle = connect(credentials);
      const identity = await heddle.whoami();
      if (identity.role === "join")
        throw new Error("A join token only enrols machines. Use an admin, viewer or tenant token");
      saveCredentials(credentials);
      setStanding({ state: "in", session: { heddle, cluster: credentials.cluster, identity, signOut } });
    } catch (error) {
      // A token that is merely unchecked, or a mistyped one, must not cost the user the one that is saved.
      if (isRefused(error, "unauthenticated") && credentials.token === savedCredentials()?.token) forgetCredentials();
      setStanding({ state: "out", reason: adviceFor(error as Error) });
    }
  };

  useEffect(() => {
    const followLink = (): void => {
      const linked = takeLinkedCredentials();
      if (linked !== undefined) void signIn(linked);
    };
    void signIn(takeLinkedCredentials() ?? savedCredentials());
    addEventListener("hashchange", followLink);
    onChangeInOtherTab(signIn);
  }, []);

  return (
    <ThemeContext value={theme}>
      {standing.state === "checking" && <p class="empty">Signing in…</p>}
      {standing.state === "out" && <SignIn reason={standing.reason} onSubmit={signIn} />}
      {standing.state === "in" && (
        <SessionContext value={standing.session}>
          <Frame key={standing.session} onTheme={chooseTheme} />
        </SessionContext>
      )}
    </ThemeContext>
  );
}

render(<Dashboard />, document.body);
