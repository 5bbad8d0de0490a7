import type { Command } from "commander";
import { type Container, type Heddle, type Lease, UpdateError } from "../../client/index.ts";
import { describeLeaseLeft, nameContainer } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { addLeaseFlags, type LeaseFlags, leaseOf } from "../lease-flags.ts";
import { addContainerChoice, type ContainerChoice, findContainer, findContainers } from "../target.ts";
import { type Format, note, show } from "../terminal.ts";
import { leavePending } from "./updates.ts";

interface Flags extends Format, LeaseFlags, ContainerChoice {
  all?: boolean;
  wait: boolean;
}

const PATIENCE_MS = 2000;
/** Each renewal has a request open until the server has it. */
const SENDERS = 16;

export function addRenewCommand(program: Command): void {
  const command = addContainerChoice(program.command("renew").description("give a container a new lease, from now"));
  addLeaseFlags(command, "the new lease")
    .option("--all", "every live container of the application, as for a gang")
    .option("--no-wait", "exit without waiting for the node to confirm it")
    .action(renew);
}

async function renew(id: string, flags: Flags): Promise<void> {
  const lease = leaseOf(flags);
  if (lease === undefined) throw new Error("Say for how long, such as --time 1h or --time forever.");
  const heddle = connect();
  const containers = flags.all ? await findContainers(heddle, id, flags) : [await findContainer(heddle, id, flags)];
  const slow = setTimeout(() => note("A renewal counts once its node has confirmed it. Waiting."), PATIENCE_MS).unref();
  const answers = await renewEach(heddle, containers, lease, flags.wait).finally(() => clearTimeout(slow));
  for (const renewed of answers.filter((answer) => answer !== undefined))
    show(flags, renewed, () => [`${nameContainer(renewed)} lease: ${describeLeaseLeft(renewed) ?? "over"}`]);
}

/** A node that is slow to confirm holds up no other container's renewal. Nothing stands for one that was denied. */
async function renewEach(
  heddle: Heddle,
  containers: Container[],
  lease: Lease,
  wait: boolean,
): Promise<(Container | undefined)[]> {
  const answers: Promise<Container | undefined>[] = [];
  const unsent = containers.values();
  const keepSending = async (): Promise<void> => {
    for (const container of unsent) {
      const { promise: pending, resolve: onPending } = Promise.withResolvers<void>();
      const { id } = container;
      const request = wait ? heddle.update(id, { lease }, { onPending }) : leavePending(heddle, container, { lease });
      const answer = request.catch((error) => reportDenial(container, error));
      answers.push(answer);
      await Promise.race([answer, pending]);
    }
  };
  await Promise.all(Array.from({ length: SENDERS }, keepSending));
  return Promise.all(answers);
}

function reportDenial(container: Container, error: unknown): undefined {
  if (!(error instanceof UpdateError)) throw error;
  note(`heddle: ${nameContainer(container)} was not renewed (${error.code}): ${error.message}`);
  process.exitCode = 1;
}
