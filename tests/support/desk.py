"""Where a reader of the manual sits: a folder, a shell that keeps its variables, and a server."""

import contextlib
import json
import os
import subprocess
import sys

from support.product import BINARY, ROOT, Server, run

DEFAULT_ADDRESS = "127.0.0.1:8080"
# An HTTP error stops the block, and each answer ends its line.
CURLRC = 'fail-with-body\nsilent\nshow-error\nwrite-out = "\\n"\n'


def documents(text):
    """The JSON values that follow each other in a text."""
    found = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        found.append(value)
        text = text[end:]
    return found


class Desk(contextlib.ExitStack):
    """The folder looks like a checkout, whose `build/` is on the PATH."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.server = None
        (folder / "build").mkdir()
        (folder / "build" / "event-lstm").symlink_to(BINARY)
        (folder / "docs").symlink_to(ROOT / "docs")
        (folder / ".curlrc").write_text(CURLRC)
        programs = [str(folder / "build"), os.path.dirname(sys.executable), os.environ["PATH"]]
        self.variables = {
            **os.environ,
            "PATH": ":".join(programs),
            "CURL_HOME": str(folder),
            "EVENT_LSTM_LISTEN": "127.0.0.1:0",
            "no_proxy": "*",
        }

    def __truediv__(self, name):
        return self.folder / name

    def serve(self, data="event-lstm-data"):
        """Starts the server that stands in for the one at the default address."""
        self.server = self.enter_context(Server(self / data, env=self.variables))
        return self.server

    def simulate(self, name, *flags):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        run("simulate", "-o", self / name, "--width", 64, "--height", 48, *flags)
        return self / name

    def sh(self, commands):
        """Runs them up to the first that fails or uses an unset variable, and gives the output."""
        kept = self / ".variables"
        output = self._run(["bash", "-aeuo", "pipefail", "-c"], f"{commands}\nenv -0 > '{kept}'")
        self.variables = dict(pair.split("=", 1) for pair in kept.read_text().split("\0")[:-1])
        return output

    def python(self, program):
        return self._run([sys.executable, "-c"], program)

    def _run(self, interpreter, text):
        if DEFAULT_ADDRESS in text:
            text = text.replace(f"http://{DEFAULT_ADDRESS}", self.server.url)
        assert ":8080" not in text, "this would reach a server that is not the test's"
        done = subprocess.run(
            [*interpreter, text],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, f"{text}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done.stdout
