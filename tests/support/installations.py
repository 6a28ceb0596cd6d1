"""An installation with something in every table, and all that an installation holds, for comparing two."""

import hashlib
from collections import Counter
from unittest import mock

import pytest
from sqlalchemy import Boolean, Double, Integer, LargeBinary, func, insert, select

from kenpin.store import projects, runs
from kenpin.store.backup.rows import LEFT_OUT
from kenpin.store.ids import new_id, now
from kenpin.store.tables import whole_schema
from kenpin.store.tables.base import Json, Time
from tests.support import data_sets
from tests.support.models import scene
from tests.support.resources import WEBHOOK_URL
from tests.support.reviewing import DOUBTFUL, Reviewer, set_policy
from tests.support.runs import do_runs

TABLES = [table for table in whole_schema().sorted_tables if table.name not in LEFT_OUT]

_AWKWARD_TEXT = "検品\t\\N\n'\"😀 "
_VALUES = {
    Boolean: True,
    Integer: 2**31 - 1,
    Double: 0.1 + 0.2,
    LargeBinary: bytes(range(256)),
    type(Json): {"b": [None, 1.0, _AWKWARD_TEXT], "a": 2**60},
    Time: now(),
}
# What the check constraints ask of a made-up row.
_REQUIRED = {"switches": {"kind": "promotion", "undoes_id": None}, "tokens": {"kind": "link"}}
_REQUIRED |= {
    "certificates": {"lapse": "replaced"},
    "alerts": {"kind": "drift"},
    "blind_rounds": {"outcome": "adjudicated"},
}
_REQUIRED |= {"versions": {"origin": "trained"}}


@pytest.fixture(scope="module", autouse=True)
def no_cleaning():
    """Import this where the gateway's own thread must not change what a test compares."""
    with mock.patch("kenpin.gateway.cleaning._FIRST_SECONDS", 3600):
        yield


def fill_every_table(service):
    """Through the API as far as that is quick. A table that is still empty then gets one made-up row."""
    set_policy(service, audit_rate=1)
    service.api.post("/v1/projects/default/webhooks", json={"url": WEBHOOK_URL}).raise_for_status()
    service.api.post("/v1/batches", files=[("files", ("a.png", scene())), ("files", ("b.pdf", b"%PDF-"))])
    service.job(DOUBTFUL, reference=_AWKWARD_TEXT)
    Reviewer(service, "reviewer-1").answer()
    data_sets.upload(service.api, data_sets.labelled_photos(1))
    do_runs(service)
    service.backend.files.put(runs.file_key(new_id(), "report.html"), b"<p>A report</p>")
    service.api.get("/v1/events").raise_for_status()
    service.send(scene()).raise_for_status()
    with service.db.write() as connection:
        projects.set_retention(connection, "default", 400)
        for table in TABLES:
            if not connection.scalar(select(func.count()).select_from(table)):
                connection.execute(insert(table), _made_up(connection, table))


def _made_up(connection, table):
    row = {}
    for column in table.c:
        typed = [value for kind, value in _VALUES.items() if isinstance(column.type, kind)]
        row[column.name] = typed[0] if typed else new_id() if column.primary_key else _AWKWARD_TEXT
    for reference in table.foreign_key_constraints:
        referred = connection.execute(select(*(each.column for each in reference.elements))).first()
        row |= dict(zip(reference.column_keys, referred or [None], strict=True))
    return row | _REQUIRED.get(table.name, {})


def rows_of(db):
    with db.read() as connection:
        return {table.name: Counter(map(repr, map(tuple, connection.execute(select(table))))) for table in TABLES}


def files_in(folder):
    """The hash of all that is in the folders of a data folder."""
    found = (path for path in folder.glob("*/**/*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in found}
