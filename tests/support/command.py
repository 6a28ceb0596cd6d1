"""Running the installed command as a user does."""

import os
import subprocess
import sys
from pathlib import Path

KENPIN = str(Path(sys.executable).with_name("kenpin"))


def environment(**variables):
    """This process's environment, with only the given Kenpin settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KENPIN_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def kenpin(*arguments, env=None, **options):
    command = [KENPIN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment(**env or {}), **options)
