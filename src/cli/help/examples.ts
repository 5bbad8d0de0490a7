import type { Command } from "commander";
import { fullName, withDescendants } from "./command-tree.ts";

type Example = readonly [does: string, line: string];

/** By command. The first of each is also what an error offers. */
const EXAMPLES: Record<string, Example[]> = {
  "": [
    ["Start a cluster on this machine", "heddle dev"],
    ["In another terminal, run something on it", "heddle run -- echo hello"],
    ["See a command's flags and examples", "heddle run --help"],
  ],
  run: [
    ["Run a program and see its output", "heddle run -- python3 hello.py"],
    ["With more room, for at most two hours", "heddle run --cpu 4 --memory 8G --time 2h -- make -j4"],
    ["An array of 100, ten at a time", "heddle run --count 100 --max-running 10 -- printenv HEDDLE_INDEX"],
    ["Send a script along, and borrow idle room", "heddle run --file fit.py --execution any -- python3 fit.py"],
    ["Use a shell", "heddle run -- sh -c 'hostname; date'"],
  ],
  submit: [
    ["Start an array, and do not wait", "heddle submit --count 1000 --retries 2 -- ./render.sh"],
    ["Keep a service up", "heddle submit --restart always --time forever --port http -- ./serve"],
    ["Submit a file to another queue", "heddle submit --queue etl job.yaml"],
  ],
  ls: [
    ["What has not finished", "heddle ls --state live"],
    ["One tenant's failures in one queue", "heddle ls --tenant analytics --queue etl --state failed"],
    ["The last five with this in their name", "heddle ls --search nightly --limit 5"],
  ],
  status: [
    ["Your latest application, with its failed indexes", "heddle status last"],
    ["One container, with its history of use", "heddle status c-7"],
  ],
  logs: [
    ["Follow your latest application", "heddle logs -f last"],
    ["What one index wrote to standard error", "heddle logs app-3 --index 17 --stream stderr"],
  ],
  explain: [["Why it has not started", "heddle explain app-3"]],
  events: [["Follow grants, evictions and exits", "heddle events -f app-3"]],
  wait: [["Go on only if it succeeds", "heddle wait app-3 && echo done"]],
  cancel: [["Stop your latest application", "heddle cancel last"]],
  resize: [
    ["Give a container more memory", "heddle resize c-7 --memory 8G"],
    ["Grow one index, now or never", "heddle resize app-3 --index 2 --cpu 4 --timeout 0s"],
  ],
  promote: [["Keep a container from being evicted for others", "heddle promote c-7"]],
  demote: [["Give up its guarantee, and run on", "heddle demote c-7"]],
  renew: [
    ["Two hours from now", "heddle renew c-7 --time 2h"],
    ["Every member of a gang", "heddle renew app-3 --all --time 30m"],
  ],
  dev: [
    ["Start a cluster, with this machine as its node", "heddle dev"],
    ["A second one, on a free port", "heddle dev --port 0 --data ~/heddle-trial"],
  ],
  agent: [
    ["Offer this whole machine", "heddle agent"],
    ["Offer a part of it, with a label", "heddle agent --cpu 8 --memory 32G --label zone=a"],
  ],
  "agent install": [
    ["As root, join now and at every boot", "heddle agent install --label zone=a"],
    ["Only see the unit", "heddle agent install --print"],
  ],
  deploy: [
    ["Deploy, or upgrade what is there", "heddle deploy"],
    ["A second deployment in the same account", "heddle deploy --name heddle-staging"],
  ],
  "agent leave": [["On a spot notice", "heddle agent leave --in 30s"]],
  login: [["Sign in, pasting the token when asked", "heddle login https://heddle.example.com"]],
  logout: [["Go back to the cluster of `heddle dev`", "heddle logout"]],
  dashboard: [["Print the link", "heddle dashboard"]],
  "node ls": [
    ["Machines that do not answer", "heddle node ls --state unreachable"],
    ["Those in one zone with this in their name", "heddle node ls --label zone=a --search gpu"],
  ],
  "node status": [["One machine, with its history of use", "heddle node status worker-3"]],
  "node resize": [["Take half of it back within 10 minutes", "heddle node resize worker-3 --cpu 16 --deadline 10m"]],
  "node drain": [
    ["See what a drain would cost", "heddle node drain worker-3 --deadline 10m --dry-run"],
    ["Drain it, and wait until it is empty", "heddle node drain worker-3 --deadline 10m --wait"],
  ],
  "node undrain": [["After the maintenance", "heddle node undrain worker-3"]],
  "node rm": [["Forget a machine that is gone", "heddle node rm worker-3"]],
  "queue ls": [["Who holds what, and who waits", "heddle queue ls"]],
  "config get": [["Save it for editing", "heddle config get > cluster.yaml"]],
  "config apply": [
    ["See what would change", "heddle config apply --dry-run cluster.yaml"],
    ["Apply it, unless someone else was quicker", "heddle config apply --if-match 4 cluster.yaml"],
  ],
  "token create": [
    ["For a person who submits work", "heddle token create --role tenant --tenant analytics --name laptop"],
    ["For machines that serve everyone", "heddle token create --role join --tenant '*'"],
  ],
  "token ls": [["Find a token's id", "heddle token ls"]],
  "token revoke": [["By the id that `heddle token ls` shows", "heddle token revoke TOKEN_ID"]],
  simulate: [
    ["Replay a batch log, short work first", "heddle simulate --swf jobs.swf.gz --order short-first"],
    ["What lending would gain", "heddle simulate --usage use.csv --requests sizes.csv --html report.html"],
  ],
  help: [["The same as `heddle node drain --help`", "heddle help node drain"]],
};

/** A command that only groups others has the first example of each. */
export function examplesOf(command: Command): Example[] {
  const own = (of: Command): Example[] | undefined => EXAMPLES[fullName(of).slice("heddle ".length)];
  return own(command) ?? withDescendants(command).flatMap((below) => own(below)?.slice(0, 1) ?? []);
}
