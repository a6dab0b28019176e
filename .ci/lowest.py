"""Prints pip constraints that hold each dependency at the lowest version in pyproject.toml."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for_users = [r for name in extras if name not in ("test", "lint") for r in extras[name]]
for requirement in project["dependencies"] + for_users:
    if not (floor := re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)):
        raise SystemExit(f"{requirement} declares no lowest version.")
    print(f"{floor[1]}=={floor[2]}")
