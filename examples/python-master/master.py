"""A managed master on plain HTTP: counts the primes below a million, one range to a container."""

import http.client
import json
import os
import random
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

LIMIT = 1_000_000
PARTS = 4

WORKER = """
import math, sys
low, high = int(sys.argv[1]), int(sys.argv[2])
prime = bytearray([0, 0]) + bytearray([1]) * (high - 2)
for n in range(2, math.isqrt(high) + 1):
    prime[n * n :: n] = bytes(len(range(n * n, high, n)))
print(sum(prime[low:]))
"""

BASE = f"{os.environ['HEDDLE_URL'].rstrip('/')}/v1/clusters/{os.environ['HEDDLE_CLUSTER']}"
APP = os.environ["HEDDLE_APP"]


class Refused(Exception):
    def __init__(self, problem):
        super().__init__(problem["detail"])
        self.code = problem["code"]


class Api:
    def __init__(self, token):
        self.token = token

    def call(self, path, body=None, **query):
        """Repeats the very same request until it is answered. `seq` and the key make that safe."""
        request = urllib.request.Request(
            f"{BASE}{path}?{urllib.parse.urlencode(query)}",
            data=None if body is None else json.dumps(body).encode(),
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
                "Idempotency-Key": str(uuid.uuid4()),
                "User-Agent": "heddle-python-example",
            },
        )
        delay = 0.1
        while True:
            try:
                with urllib.request.urlopen(request, timeout=60) as reply:
                    return json.load(reply)
            except urllib.error.HTTPError as error:
                problem = json.load(error) if error.code < 500 else None
                if problem and problem["code"] != "rate-limited":
                    raise Refused(problem) from None
                time.sleep(int(error.headers.get("Retry-After", 0)))
            except (OSError, http.client.HTTPException):
                pass
            time.sleep(delay * random.uniform(0.5, 1))
            delay = min(delay * 2, 5)

    def containers(self):
        page = {}
        while True:
            reply = self.call("/containers", app=APP, ask="primes", **page)
            yield from reply["items"]
            if "next" not in reply:
                return
            page = {"cursor": reply["next"]}


def launch(index):
    low, high = index * LIMIT // PARTS, (index + 1) * LIMIT // PARTS
    return {"command": [sys.executable, "worker.py", str(low), str(high)], "files": {"worker.py": WORKER}}


def run(api, cursor):
    """Returns the final state and its message."""
    counts = {}
    seq = 0
    # `count` is the total ever wanted, so a later attempt can send this again. `requeue` replaces what a machine loses.
    ask = {"name": "primes", "count": PARTS, "resources": {"cpuMillis": 250, "memoryMiB": 128}, "requeue": True}
    changes = {"asks": [ask]}
    # Earlier attempts took their counts with them, so begin from the containers as they are now.
    news = list(api.containers())

    while True:
        # Of each container, only its latest state matters.
        for container in {container["id"]: container for container in news}.values():
            outcome = container.get("outcome")
            if container["state"] == "allocated":
                start = {"container": container["id"], "launch": launch(container["index"])}
                changes.setdefault("start", []).append(start)
            elif outcome is None or outcome["reason"] == "node-lost":
                continue
            elif outcome["reason"] == "exited" and outcome.get("exitCode") == 0:
                # A worker prints one number, which is also JSON.
                counts[container["index"]] = api.call(f"/containers/{container['id']}/logs")
            else:
                return "failed", f"{container['id']}: {outcome['message']}"[:1000]
        if len(counts) == PARTS:
            return "succeeded", f"{sum(counts.values())} primes below {LIMIT}"

        # `after` acknowledges events in the same call as the changes that they led to, so a crash loses neither.
        body = {"after": cursor, "waitMs": 25_000}
        if changes:
            seq += 1
            body.update(changes, seq=seq)
        changes = {}
        try:
            reply = api.call(f"/apps/{APP}/allocate", body)
        except Refused as refusal:
            if refusal.code != "cursor-expired":
                raise
            # The changes were made. Take the cursor first and the containers second, and nothing falls between them.
            cursor = api.call(f"/apps/{APP}")["cursor"]
            news = list(api.containers())
        else:
            api.token = reply.get("token", api.token)
            cursor = reply["cursor"]
            for event in reply["events"]:
                if event["type"] == "ask.expired":
                    return "failed", f"no room for workers: {event['message']}"
            containers = [event["container"] for event in reply["events"] if "container" in event]
            news = [container for container in containers if container["ask"] == "primes"]


def main():
    api = Api(os.environ["HEDDLE_TOKEN"])
    registration = api.call(f"/apps/{APP}/attempts", {})
    api.token = registration["token"]
    state, message = run(api, registration["cursor"])
    print(message, flush=True)
    api.call(f"/apps/{APP}/finish", {"state": state, "message": message})


if __name__ == "__main__":
    try:
        main()
    except Refused as refusal:
        sys.exit(f"{refusal.code}: {refusal}")
