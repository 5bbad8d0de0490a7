/** The system's Chromium, for the dashboard's tests and its benchmark. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export function launchBrowser(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (executablePath === undefined) throw new Error("Install Chromium, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath });
}
