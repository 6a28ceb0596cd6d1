import re
from importlib.resources import files
from pathlib import Path

import pytest

from kenpin.cli.wiring import HTTP_SERVICES
from kenpin.web.frame import translations

MARKED = re.compile(r"""(?<![\w.])[_t]\(\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')""")
PLACEHOLDER = re.compile(r"\{\w+\}")


@pytest.mark.parametrize("package", ["kenpin.web", *(f"kenpin.{name}" for name in HTTP_SERVICES)])
def test_every_text_of_a_service_has_a_japanese_one_with_the_same_placeholders(package):
    japanese = translations([package, "kenpin.web"], "ja")
    sources = [path for path in Path(files(package)).rglob("*") if path.suffix in (".html", ".js", ".py")]
    marked = {"".join(found) for path in sources for found in MARKED.findall(path.read_text("utf-8"))}
    assert marked
    assert sorted(marked - japanese.keys()) == []
    for english, translated in japanese.items():
        assert set(PLACEHOLDER.findall(translated)) == set(PLACEHOLDER.findall(english))
