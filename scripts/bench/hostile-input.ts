/** Requests of up to 1 MiB that are past a limit, or as costly to refuse as they can be made. */
import { LIMITS } from "../../src/protocol/limits.ts";

interface Hostile {
  readonly what: string;
  /** Such as `POST /apps`, in a cluster that has `app-1` and the node `a`. */
  readonly line: string;
  readonly body: () => string;
}

const ROOM = LIMITS.requestBytes - 200;

/** As many items as a request has room for, with commas between. */
function many(item: (i: number) => string): string {
  const items: string[] = [];
  for (let used = 0; ; ) {
    const next = item(items.length);
    used += next.length + 1;
    if (used > ROOM) return items.join();
    items.push(next);
  }
}

function times(count: number, item: (i: number) => string): string {
  return Array.from({ length: count }, (_, i) => item(i)).join();
}

function nested(open: string, inner: string, close: string): string {
  const depth = Math.floor(ROOM / (open.length + close.length));
  return open.repeat(depth) + inner + close.repeat(depth);
}

const asks = (items: string): string => `{"name":"x","asks":[${items}]}`;
const launch = (fields: string): string => asks(`{"name":"a","launch":{${fields}}}`);
const key = (i: number): string => `"k${i.toString(36)}"`;

function to(line: string, cases: Record<string, () => string>): Hostile[] {
  return Object.entries(cases).map(([what, body]) => ({ what, line, body }));
}

export const HOSTILE: Hostile[] = [
  ...to("POST /apps", {
    "one byte over 1 MiB": () => "{}".padEnd(LIMITS.requestBytes + 1),
    "deep arrays": () => asks(nested("[", "", "]")),
    "deep objects": () => `{"name":${nested('{"a":', "1", "}")}}`,
    "brackets that never close": () => "[".repeat(ROOM),
    "a long name": () => `{"name":"${"x".repeat(ROOM)}"}`,
    "a long number": () => `{"name":"x","priority":${"9".repeat(ROOM)}}`,
    "unknown fields": () => `{"name":"x",${many((i) => `${key(i)}:0`)}}`,
    "too many asks": () => asks(many(() => "{}")),
    "asks that are all wrong": () =>
      asks(times(10_000, () => '{"name":"","count":-1,"retries":-1,"ports":["","",""]}')),
    "asks that all have an unknown field": () => asks(times(10_000, (i) => `{"name":${key(i)},"x":0}`)),
    "10,000 asks, the last a repeat": () => asks(times(10_000, (i) => `{"name":${key(i % 9999)},"count":1}`)),
    "lists of wrong names": () => asks(many(() => `{"name":"a","placement":{"nodes":[${times(1000, () => '""')}]}}`)),
    "a command of numbers": () => launch(`"command":[${times(65_000, () => "0")}]`),
    "a command of NULs": () => launch(`"command":[${times(65_000, () => '"\\u0000"')}]`),
    "a command past 256 KiB": () => launch(`"command":[${times(65_000, () => '"argument"')}]`),
    "too many variables": () => launch(`"command":["x"],"env":{${many((i) => `${key(i)}:0`)}}`),
    "a file past 256 KiB": () => launch(`"command":["x"],"files":{"a":{"base64":"${"AAAA".repeat(ROOM / 4)}"}}`),
    "a long file name": () => launch(`"command":["x"],"files":{"${"a/".repeat(ROOM / 2)}":""}`),
  }),
  ...to("POST /apps/app-1/allocate", {
    "too many releases": () => `{"release":[${many(() => '""')}]}`,
    "updates that are all empty": () => `{"update":[${times(10_000, () => '{"container":"c-1"}')}]}`,
  }),
  ...to("PUT /config", {
    "deep queues": () => `{"tenants":${nested('{"a":{"queues":', "{}", "}}")}}`,
    "too many queues": () =>
      `{"tenants":{${many((i) => `${key(i)}:{"queues":{${times(900, (j) => `${key(j)}:{}`)}}}`)}}}`,
    "too many nodes": () => `{"nodes":{${many((i) => `${key(i)}:{}`)}}}`,
    "nodes that are all wrong": () =>
      `{"nodes":{${times(5000, (i) => `${key(i)}:{"oversubscription":{"warmup":1}}`)}}}`,
    "a long run of digits": () => `{"tenants":{"a":{"weight":"${"1".repeat(ROOM)}x"}}}`,
  }),
  ...to("POST /nodes/a/heartbeat", {
    "too many containers": () => `{"containers":[${many(() => '{"id":""}')}]}`,
    "samples that are all wrong": () =>
      `{"usage":{"cpuMillis":0,"memoryMiB":0,"containers":[${times(10_000, () => '{"id":"","cpuMillis":-1,"memoryMiB":-1}')}]}}`,
    "a log chunk past 256 KiB": () =>
      `{"chunks":[{"read":"","offset":0,"size":0,"state":"open","data":"${"AAAA".repeat(ROOM / 4)}"}]}`,
  }),
];
