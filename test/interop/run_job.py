"""Runs a job through a client that was generated from /openapi.json, and prints what it learned as JSON."""

import json
import os

from heddle_client import AuthenticatedClient
from heddle_client.api.apps import get_app, read_events, submit_app
from heddle_client.api.cluster import get_config, get_history, put_config
from heddle_client.api.containers import list_containers, read_logs
from heddle_client.api.nodes import list_nodes
from heddle_client.models import AppFinishedEvent, AskRequest, Launch, Size, Submission

client = AuthenticatedClient(os.environ["HEDDLE_URL"], token=os.environ["HEDDLE_TOKEN"], timeout=60)
launch = Launch(command=["sh", "-c", "echo naïve $HEDDLE_INDEX; exit $HEDDLE_INDEX"])
ask = AskRequest(name="main", count=2, resources=Size(cpu_millis=100, memory_mi_b=64), launch=launch)
app = submit_app.sync("default", client=client, body=Submission(name="from Python", asks=[ask]))

events = []
while not (events and isinstance(events[-1], AppFinishedEvent)):
    events += read_events.sync("default", app.id, client=client, after=len(events), wait_ms=25_000).events

containers = list_containers.sync("default", client=client, app=app.id).items
config = get_config.sync("default", client=client)
result = {
    "state": get_app.sync("default", app.id, client=client).state,
    "events": sorted({type(event).__name__ for event in events}),
    "exitCodes": [container.outcome.exit_code for container in containers],
    "output": [read_logs.sync("default", container.id, client=client) for container in containers],
    "failed": [each.index for each in list_containers.sync("default", client=client, failed=True).items],
    "problem": get_app.sync("default", "app-99", client=client).code,
    "nodes": [node.state for node in list_nodes.sync("default", client=client).items],
    "cpuMillis": get_history.sync("default", client=client).items[-1].capacity.cpu_millis,
    "tenants": put_config.sync("default", client=client, body=config).tenants.additional_keys,
}
print(json.dumps(result))
