/** The API's objects in the words that the command and the dashboard share: plain text, with no layout or escapes. */
export * from "./amounts.ts";
export * from "./events.ts";
export * from "./plans.ts";
export * from "./time.ts";
export * from "./waits.ts";
export * from "./work.ts";
