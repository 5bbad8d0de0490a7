import { createProgram, execute } from "../command-line.ts";
import { addAgentCommand } from "../commands/agent.ts";

// The file's name stands for the words `heddle agent`.
if (process.argv[2] !== "--version") process.argv.splice(2, 0, "agent");
await execute(createProgram("Join this machine to a cluster.", addAgentCommand));
