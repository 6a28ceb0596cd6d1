"""Run every benchmark in turn, or those that are named, each in a process of its own."""

import subprocess
import sys

from benchmarks import REFERENCE

ALL = (
    "serving",
    "folder",
    "footprint",
    "evaluation",
    "stored_evaluation",
    "agreement",
    "review",
    "editor",
    "listing",
    "quality",
    "training",
)


def main(names):
    if not REFERENCE.is_dir():
        sys.exit(f"The benchmarks need the reference folder at {REFERENCE}: see docs/development.md.")
    failed = []
    for name in names or ALL:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main(sys.argv[1:])
