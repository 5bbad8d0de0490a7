#!/usr/bin/env node
import { requireNewNode } from "./node-version.ts";

requireNewNode();
// Beside the code, where only those who could change that can plant anything. The default is the shared temporary folder.
process.getBuiltinModule("node:module").enableCompileCache(`${import.meta.dirname}/.compiled`);
void import("../main.ts");
