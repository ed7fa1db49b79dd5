"""Turns a folder in the layout of DVS128 Gesture into a labelled dataset on a server.

    python dvs_gesture.py DvsGesture --token-file event-lstm-data/admin.token

The folder holds long recordings. Beside each NAME.aedat is NAME_labels.csv, with the columns
class, startTime_usec and endTime_usec. trials_to_train.txt and trials_to_test.txt list the
recordings of each split. Prints the new dataset. Needs `requests`.
"""

import argparse
import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests

COLUMNS = "class", "startTime_usec", "endTime_usec"


def trials(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each recording, with its split."""
    for split in ("train", "test"):
        for line in (folder / f"trials_to_{split}.txt").read_text("utf-8-sig").splitlines():
            if line.strip():
                yield split, folder / line.strip()


def gestures(recording: Path) -> list[dict[str, Any]]:
    """The recording's labelled time ranges."""
    labels = recording.with_name(f"{recording.stem}_labels.csv")
    with labels.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, restval="", skipinitialspace=True)
        try:
            found = [[int(row[name]) for name in COLUMNS] for row in rows if any(row.values())]
        except KeyError:
            sys.exit(f"{labels}: the first line must name the columns {','.join(COLUMNS)}")
        except ValueError as error:
            sys.exit(f"{labels}, line {rows.line_num}: a value is not a whole number ({error})")
    if not found:
        sys.exit(f"{labels} labels nothing, so {recording.name} would be left out")
    # Classes are sorted as text, so two digits keep 10 and 11 after 9.
    return [
        {"class": f"{label:02}", "t_start_us": start, "t_end_us": end}
        for label, start, end in found
    ]


def created(answer: requests.Response, what: str) -> Any:
    if answer.status_code != 201:
        sys.exit(f"{what}: {answer.json()['detail']}")
    return answer.json()


def main() -> None:
    parser = argparse.ArgumentParser(description="Uploads DVS128 Gesture as a labelled dataset.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--token-file", type=Path, help="leave it out under --no-auth")
    args = parser.parse_args()
    session = requests.Session()
    if args.token_file:
        session.headers["Authorization"] = f"Bearer {args.token_file.read_text().strip()}"

    labelled = [(split, path, gestures(path)) for split, path in trials(args.folder)]
    items: list[dict[str, Any]] = []
    uploaded: list[str] = []
    try:
        for split, path, ranges in labelled:
            with path.open("rb") as file:
                answer = session.post(f"{args.url}/v1/recordings", file, params={"name": path.name})
            uploaded.append(created(answer, path.name)["id"])
            items += [{"recording": uploaded[-1], "split": split, **each} for each in ranges]
        answer = session.post(
            f"{args.url}/v1/datasets", json={"name": "dvs128-gesture", "items": items}
        )
        print(json.dumps(created(answer, "the dataset"), indent=2))
    finally:
        # The dataset holds its own copy of the events.
        for recording in uploaded:
            session.delete(f"{args.url}/v1/recordings/{recording}")


if __name__ == "__main__":
    main()
