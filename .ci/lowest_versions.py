"""Prints pip constraints that hold each run-time dependency at the lower bound that pyproject.toml gives it."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
# A bound must be a real release, as it is installed exactly.
for requirement in project["dependencies"] + extras:
    name, _, marker = requirement.partition(";")
    if bound := re.fullmatch(r"([\w.-]+).*?[>=]=\s*([\w.]+).*", name):
        print(f"{bound[1]}=={bound[2]}" + (f";{marker}" if marker else ""))
    elif not name.startswith(f"{project['name']}["):
        sys.exit(f"{requirement} has no lower bound in pyproject.toml")
