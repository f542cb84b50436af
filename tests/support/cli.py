"""Runs the real command in a process of its own, as a user would."""

import json
import subprocess
import sys

MIDFOLD = [sys.executable, "-m", "midfold"]


def midfold(*arguments, input=None, **options):
    command = [*MIDFOLD, *map(str, arguments)]
    return subprocess.run(command, input=input or "", capture_output=True, text=True, **options)


def midfold_json(*arguments, **options):
    result = midfold(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
