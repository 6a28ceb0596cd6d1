"""Things that a test may need and a machine may lack. Each skips the test and says how to get it."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("KENPIN_TEST_REFERENCE", REPOSITORY.parent / "shared"))


def reference(path):
    """A third-party model or data set, read in place."""
    if not (REFERENCE / path).exists():
        pytest.skip(f"needs the reference folder's {path}: see docs/development.md")
    return REFERENCE / path


def conda_program(name, package):
    """One that Debian 12 lacks."""
    return program(name, package, "micromamba install --channel conda-forge")


def program(name, package, installer="apt-get install"):
    """The path of a program, also where Debian keeps it off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    if found is None:
        pytest.skip(f"needs {name}: {installer} {package}")
    return str(found)


def oracle(module):
    """A reference implementation that needs PyTorch."""
    return pytest.importorskip(module, reason=f"needs {module}: make install-all")
