"""A client for server-sent events."""

import contextlib
import itertools
import json
from typing import Any, NamedTuple


class Event(NamedTuple):
    id: str
    name: str
    data: Any


def parse(answer):
    """Yields the events of an answer as they arrive."""
    rest = b""
    for chunk in answer.iter_content(None):
        *blocks, rest = (rest + chunk).split(b"\n\n")
        for block in blocks:
            fields = dict(line.split(": ", 1) for line in block.decode().split("\n"))
            if "data" in fields:
                yield Event(fields["id"], fields["event"], json.loads(fields["data"]))
    assert rest == b""


def path_of(job=None):
    return f"/v1/jobs/{job['id']}/events" if job else "/v1/events"


@contextlib.contextmanager
def watch(client, job=None, after=None, **params):
    """The events of one job, or of all."""
    headers = {"Last-Event-ID": after}
    with client.get(path_of(job), stream=True, headers=headers, params=params) as answer:
        yield parse(answer)


def read_all(client, job, after=None, **params):
    with watch(client, job, after, **params) as events:
        return list(events)


def take(events, count):
    return list(itertools.islice(events, count))


def through(events, name, **fields):
    """The events up to and including the first of that name whose data has those fields."""
    seen = []
    for event in events:
        seen.append(event)
        if event.name == name and fields.items() <= event.data.items():
            return seen
    raise AssertionError(f"the stream ended with no {name} {fields}: {seen[-3:]}")


def named(events, name):
    return [event.data for event in events if event.name == name]


def curve_of(events):
    """The loss events in the form of GET /v1/jobs/{id}/losses."""
    losses = named(events, "loss")
    return {
        "epochs": [loss["epoch"] for loss in losses],
        "training_loss": [loss["training_loss"] for loss in losses],
        "validation_loss": [loss["validation_loss"] for loss in losses],
    }
