"""Hands a table to a peer in its own environment, and reads back what it measured."""

import json
from pathlib import Path

from timing import run

HERE = Path(__file__).parent


class Peers:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder

    def saved(self, data):
        data.to_csv(self.folder / "table.csv", index=False)
        return self.folder / "table.csv"

    def python(self, data, environment=None, **task):
        """`task` has the `work` of peer_python.py, and its settings."""
        file = self.folder / "task.json"
        file.write_text(json.dumps(task | {"table": str(self.saved(data))}))
        printed = run(self.options.peer_python, HERE / "peer_python.py", file, **environment or {})
        return json.loads(printed.splitlines()[-1])

    def r(self, package, data, formula):
        """Seconds for a fit: with a column `feature`, for each feature's."""
        return float(run(self.options.rscript, HERE / "peer.R", package, self.saved(data), formula))
