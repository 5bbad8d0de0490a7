import { createProgram, execute } from "../command-line.ts";
import { addAgentCommand } from "../commands/agent.ts";

const typed = process.argv.slice(2);
// The file's name stands for the words `heddle agent`.
const args = typed[0] === "--version" || typed[0] === "-V" ? typed : ["agent", ...typed];
await execute(createProgram("Join this machine to a cluster.", addAgentCommand), args);
