#!/usr/bin/env node
/** `heddle agent` and its keeper as one file, for machines that have only Node. */
import { requireNewNode } from "./node-version.ts";

requireNewNode();
if (process.argv[2] === "keeper") void import("../../agent/keeper/main.ts");
else void import("./agent-main.ts");
