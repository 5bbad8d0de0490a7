package heddle.yarn.peer;

/** Where a ResourceManager listens, on 127.0.0.1, for clients, masters and nodes. */
record Ports(int clients, int masters, int nodes) {}
