#!/usr/bin/env node
import { requireNewNode } from "./node-version.ts";

requireNewNode();
void import("../main.ts");
