"""midfold-engine is installed and run by `make test-engine`."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_two_distributions_ask_for_the_same_versions():
    full, engine = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "engine")
    )
    for key in ("version", "requires-python", "license"):
        assert engine[key] == full[key]
    needed = {requirement.replace("[anthropic]", "") for requirement in full["dependencies"]}
    for extra, requirements in engine["optional-dependencies"].items():
        own = set(full["optional-dependencies"].get(extra, ()))
        assert own <= set(requirements) <= own | needed
