/** Replays traces through the real scheduler. `engine/` is the simulated cluster; each kind of trace has a folder. */
export { replayLog } from "./batch/replay.ts";
export { reportOnLog } from "./batch/report.ts";
export { readLog } from "./batch/swf.ts";
export { type Report, renderPage } from "./report/page.ts";
export { replayUsage } from "./usage/replay.ts";
export { reportOn } from "./usage/report.ts";
export { readTrace } from "./usage/trace.ts";
