"""Side-by-side benchmarks. `make bench` runs them all; `python -m benchmarks.NAME` runs one."""

import os
from pathlib import Path

REFERENCE = Path(os.environ.get("KENPIN_TEST_REFERENCE", Path(__file__).parents[2] / "shared"))
