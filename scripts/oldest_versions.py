"""Print each dependency, pinned at the floor that pyproject.toml gives it."""

import tomllib
from pathlib import Path

OUR_OWN_TOOLS = ("test", "dev")  # extras that no user installs

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = project["dependencies"] + [
    one for name in extras if name not in OUR_OWN_TOOLS for one in extras[name]
]
for requirement in requirements:
    name, floor = requirement.split(">=")
    print(f"{name}=={floor}")
