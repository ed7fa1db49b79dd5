"""Reads back the events that the server has stored."""

import io

import numpy as np

from support.writers import EVENT


def download_events(server, recording, **query):
    answer = server.get(f"/v1/recordings/{recording['id']}/events", params=query)
    return np.load(io.BytesIO(answer.content)).astype(EVENT)


def upload_and_read(server, file, **query):
    """Uploads a path or bytes. Returns the recording and its events."""
    recording = server.upload(file, **query)
    return recording, download_events(server, recording)
