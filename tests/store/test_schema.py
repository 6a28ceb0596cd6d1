import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from kenpin.errors import KenpinError
from kenpin.store import schema
from kenpin.store.tables import whole_schema
from tests.support.fixtures import on_both_databases

pytestmark = on_both_databases


def test_the_migrations_give_the_schema_that_the_code_declares(service):
    with service.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), whole_schema()) == []
        for table in whole_schema().tables.values():
            declared = {constraint.name for constraint in table.constraints if constraint.name.endswith("_ck")}
            assert {check["name"] for check in inspect(connection).get_check_constraints(table.name)} == declared


def test_a_database_of_a_newer_version_is_refused(service):
    with service.db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(KenpinError, match="newer Kenpin"):
        schema.migrate(service.db)


def test_a_transaction_that_fails_leaves_nothing(service):
    def write_and_fail():
        with service.db.write() as connection:
            connection.execute(text("UPDATE projects SET time_zone = 'Asia/Tokyo'"))
            raise ValueError("halfway")

    with pytest.raises(ValueError, match="halfway"):
        write_and_fail()
    assert service.api.get("/v1/projects/default").json()["time_zone"] == "UTC"
