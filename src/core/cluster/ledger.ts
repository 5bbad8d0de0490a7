/** Who holds what. Every total changes here and nowhere else. */
import { add } from "../../protocol/resources.ts";
import { markOpened } from "./pools.ts";
import type { Container } from "./records.ts";
import type { Ask, Cluster, Node } from "./state.ts";

export function charge(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  cluster.containers.set(container.id, container);
  node.containers.add(container.id);
  ask.app.containers.add(container.id);
  count(cluster, ask, node, container, 1);
  cluster.moved.add(node);
}

export function refund(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  cluster.containers.delete(container.id);
  node.containers.delete(container.id);
  ask.app.containers.delete(container.id);
  count(cluster, ask, node, container, -1);
  markOpened(cluster, node);
}

function count(cluster: Cluster, ask: Ask, node: Node, { resources }: Container, sign: 1 | -1): void {
  ask.live += sign;
  ask.app.guaranteed = add(ask.app.guaranteed, resources, sign);
  node.guaranteed = add(node.guaranteed, resources, sign);
  cluster.guaranteed = add(cluster.guaranteed, resources, sign);
}
