import { describeDriver } from "../agent/driver-suite.ts";
import { openCgroupDriver } from "./guest.ts";

describeDriver(openCgroupDriver);
