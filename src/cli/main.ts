import { execute } from "./command-line.ts";
import { heddleProgram } from "./program.ts";

await execute(heddleProgram());
