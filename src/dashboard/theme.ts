/** Light or dark: as the system has it, until the user chooses. */
import { type Context, createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

const KEY = "heddle.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** For what is painted on a canvas, which a change of style does not reach. */
export const ThemeContext: Context<Theme> = createContext<Theme>("light");

export function useThemeChoice(): [Theme, (theme: Theme) => void] {
  const [theme, setTheme] = useState(applyTheme);
  useEffect(() => {
    const follow = (): void => setTheme(applyTheme());
    systemIsDark.addEventListener("change", follow);
    return () => systemIsDark.removeEventListener("change", follow);
  }, []);
  const choose = (chosen: Theme): void => {
    // Choosing what the system has is the way back to following it.
    if (chosen === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, chosen);
    setTheme(applyTheme());
  };
  return [theme, choose];
}

function systemTheme(): Theme {
  return systemIsDark.matches ? "dark" : "light";
}

function applyTheme(): Theme {
  const theme = (localStorage.getItem(KEY) as Theme | null) ?? systemTheme();
  document.documentElement.dataset.theme = theme;
  return theme;
}
