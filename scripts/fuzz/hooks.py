"""Aims generated requests at things that exist, with tokens of every role, so that they get past 401 and 404."""

import itertools
import os
import random
import re

import requests
import schemathesis

ROOT_TOKEN = os.environ["HEDDLE_TOKEN"]
SEED = os.environ["FUZZ_SEED"]
# Requests cancel, remove and fence what they are aimed at, so a cluster serves only a few.
CALLS_PER_CLUSTER = 25
LAUNCH = {"command": ["true"]}
CAPACITY = {"cpuMillis": 8000, "memoryMiB": 8192, "gpus": 1}
CONTAINERS = ["c-1", "c-2", "c-3", "c-4", "c-5", "c-6"]
# By the name of a field or parameter: values that mean something in the cluster.
MEANINGFUL = {
    **dict.fromkeys(["container", "id", "release", "cancelUpdate", "holding", "starved"], CONTAINERS),
    **dict.fromkeys(["node", "nodes", "preferNodes", "avoidNodes"], ["a", "b"]),
    **dict.fromkeys(["tenant", "tenants"], ["red", "red", "default"]),
    **dict.fromkeys(["near", "apartFrom", "ask"], ["running", "unstarted"]),
    **dict.fromkeys(["cpuMillis", "memoryMiB"], [1, 500, 4000]),
    "app": ["app-1", "app-2"],
    "queue": ["default"],
    "seq": [1, 2],
    "after": [0, 1],
    "version": [0, 1],
    "gpus": [0, 0, 1],
    "cursor": ["1"],
}

choices = random.Random(SEED)
serials = itertools.count()
session = requests.Session()
tally = open(os.environ["FUZZ_TALLY"], "w", buffering=1)


class Cluster:
    """app-1 has failed with c-1 on a removed node. app-2 has a master, with c-2 unstarted and the rest on node `a`."""

    def __init__(self, operation):
        self.operation = operation
        self.calls = 0
        self.name = f"fuzz-{SEED}-{next(serials)}"
        self.call("PUT", "/config", {"tenants": {"red": {"min": {"cpu": 2}}, "default": {}}})
        gone = self.enrol("gone")
        self.call("POST", "/apps", {"name": "job", "tenant": "red", "asks": [{"name": "main", "launch": LAUNCH}]})
        failed = {
            "id": "c-1",
            "startedAt": 1,
            "outcome": {"reason": "exited", "exitCode": 1, "message": "failed"},
            "tails": {"stdout": {"offset": 5, "data": "aGk="}},
        }
        self.call("POST", "/nodes/gone/heartbeat", {"containers": [failed]}, gone)
        self.call("DELETE", "/nodes/gone")
        node = self.enrol("a")
        asks = [
            {"name": "unstarted"},
            {"name": "running", "count": 2, "launch": LAUNCH},
            {"name": "borrowed", "execution": "opportunistic", "onPreempt": "pause", "launch": LAUNCH},
        ]
        self.call("POST", "/apps", {"name": "outside", "tenant": "red"})
        attempt = self.call("POST", "/apps/app-2/attempts")["token"]
        self.call("POST", "/apps/app-2/allocate", {"asks": asks})
        self.call("POST", "/nodes/a/heartbeat", {"containers": [{"id": "c-3", "startedAt": 1}]}, node)
        grants = {"admin": {}, "viewer": {}, "tenant": {"tenant": "red"}, "join": {"tenants": ["red"]}}
        issued = {role: self.call("POST", "/tokens", {"role": role, **rest}) for role, rest in grants.items()}
        self.tokens = {"node": node, "attempt": attempt, **{role: each["token"] for role, each in issued.items()}}
        self.targets = {
            "apps": ["app-1", "app-2", "app-2", "app-2"],
            "containers": CONTAINERS,
            "nodes": ["a"],
            "tokens": [issued["viewer"]["id"], issued["join"]["id"]],
        }

    def call(self, method, path, body=None, token=ROOT_TOKEN):
        url = f"{os.environ['HEDDLE_URL']}/v1/clusters/{self.name}{path}"
        reply = session.request(method, url, json=body, headers={"Authorization": f"Bearer {token}"}, timeout=30)
        reply.raise_for_status()
        return reply.json()

    def enrol(self, name):
        token = self.call("POST", "/nodes", {"name": name, "capacity": CAPACITY})["token"]
        self.call("POST", f"/nodes/{name}/heartbeat", {}, token)
        return token


def mostly():
    return choices.random() < 0.9


def made_meaningful(value, name=None):
    """Most values of the right type are replaced; those of a wrong type stay wrong."""
    if isinstance(value, dict):
        return {key: made_meaningful(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [made_meaningful(inner, name) for inner in value]
    # A long poll would only make the run slow.
    if name == "waitMs" and re.fullmatch(r"\d{2,5}", str(value)):
        return 5
    known = MEANINGFUL.get(name, [None])
    return choices.choice(known) if type(value) is type(known[0]) and mostly() else value


cluster = None


@schemathesis.hook
def before_call(context, case, kwargs):
    global cluster
    definition = case.operation.definition.raw
    operation = definition["operationId"]
    if cluster is None or cluster.operation != operation or cluster.calls == CALLS_PER_CLUSTER:
        cluster = Cluster(operation)
    cluster.calls += 1

    roles = re.findall(r"\w+", definition["description"].removeprefix("Roles:")) if mostly() else list(cluster.tokens)
    role = choices.choice(roles)
    token = ROOT_TOKEN if role == "admin" and choices.random() < 0.5 else cluster.tokens[role]
    case.headers = {**case.headers, "Authorization": f"Bearer {token}"}
    for name in case.path_parameters:
        if name == "cluster" and mostly():
            case.path_parameters[name] = cluster.name
        elif name != "cluster" and mostly():
            case.path_parameters[name] = choices.choice(cluster.targets[case.path.split("/")[4]])
    # No agent answers for the output of the others, which is rightly a 503.
    if operation == "readLogs" and case.path_parameters.get("id") in CONTAINERS:
        case.path_parameters["id"] = "c-1" if "follow" in case.query else choices.choice(["c-1", "c-2"])
    case.query = made_meaningful(case.query)
    if isinstance(case.body, (dict, list)):
        case.body = made_meaningful(case.body)
    # A configuration without the tenant that has live work is always refused.
    if operation == "putConfig" and isinstance(case.body, dict) and mostly():
        tenants = case.body.get("tenants") or {}
        if isinstance(tenants, dict):
            case.body["tenants"] = {**tenants, "red": {}}


@schemathesis.hook
def after_call(context, case, response):
    print(case.operation.definition.raw["operationId"], response.status_code, file=tally)
