import re

import pytest

from kenpin.errors import KenpinError
from kenpin.settings import OTHER_VARIABLES, Settings, load_settings
from kenpin.store.database import Database
from tests.support.reference import REPOSITORY

KNOWN = {*(f"KENPIN_{name.upper()}" for name in Settings.model_fields), *OTHER_VARIABLES}


def test_the_reference_lists_every_setting_with_its_default_and_no_other():
    page = (REPOSITORY / "docs/settings.md").read_text()
    defaults = dict(re.findall(r"^\| `(KENPIN_\w+)` \| (.*?) ?\|", page, re.MULTILINE))
    assert defaults.keys() == KNOWN
    for name, field in Settings.model_fields.items():
        if field.default not in (None, ""):
            assert defaults[f"KENPIN_{name.upper()}"] == f"`{field.default}`"


def test_the_source_names_no_variable_that_is_not_a_setting():
    sources = [path for folder in ("services", "shared") for path in (REPOSITORY / folder).rglob("*.py")]
    assert {name for path in sources for name in re.findall(r"KENPIN_\w+[A-Z]\b", path.read_text())} <= KNOWN


@pytest.mark.parametrize("name", ["database_url", "redis_url", "public_url", "s3_endpoint", "log_level"])
def test_a_wrong_value_is_named_but_never_quoted(name):
    with pytest.raises(KenpinError, match=f"KENPIN_{name.upper()}: ") as raised:
        load_settings(**{name: "user:hunter2@host"})
    assert "hunter2" not in str(raised.value)


def test_a_malformed_database_address_does_not_give_away_its_password():
    with pytest.raises(KenpinError, match="KENPIN_DATABASE_URL must be like"):
        Database("postgresql://user:hunter2/name")
