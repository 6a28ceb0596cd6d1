import subprocess
import sys
import zipfile

from tests.support.reference import REPOSITORY


def test_the_wheel_holds_every_source_file(tmp_path):
    """Hatch leaves out, without a word, whatever git ignores."""
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True)
    sources = {
        path.relative_to(root).as_posix()
        for root in (REPOSITORY / "services", REPOSITORY / "shared")
        for path in root.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("kenpin/")} == sources
