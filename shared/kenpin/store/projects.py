"""Projects, each with its model and the policy in force."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, bindparam, insert, or_, select, update

from kenpin.errors import ConflictError, NotFoundError
from kenpin.stats.routing import Policy
from kenpin.store.database import upsert
from kenpin.store.ids import now
from kenpin.store.models import Model
from kenpin.store.tables.core import models, policies, projects
from kenpin.store.tables.retention import retention

DEFAULT = "default"

_EPOCH = datetime.fromtimestamp(0, UTC)


class Project(BaseModel):
    name: str
    time_zone: str
    model: Model
    policy: Policy = Field(description="The rules in force, with the model's defaults filled in.")
    policy_version: int
    retention_days: int | None = Field(None, description="Older jobs are deleted. Null: they are kept for ever.")
    deleted_before: datetime | None = Field(None, description="Retention has deleted jobs sent before this time.")
    created_at: datetime

    def whole_since(self, moment: datetime | None = None) -> datetime:
        """Where a figure that wants the jobs since `moment` must start. Those that retention spared are not typical."""
        moment = moment or _EPOCH
        return max(moment if moment.tzinfo else moment.replace(tzinfo=UTC), self.deleted_before or _EPOCH)

    @property
    def labels(self) -> list[str]:
        """The labels that a result of this project may carry."""
        own = self.model.labels if self.policy.labels is None else self.policy.labels
        return list(dict.fromkeys([*own, *self.policy.extra_labels]))


_ALL = (
    select(models, *(column.label(f"project_{column.name}") for column in projects.c), policies.c.rules)
    .add_columns(*retention.c["days", "deleted_before"])
    .select_from(projects)
    .join(policies, (policies.c.project == projects.c.name) & (policies.c.version == projects.c.policy_version))
    .join(models, or_(models.c.id == projects.c.model_id, projects.c.model_id.is_(None) & models.c.is_default))
    .outerjoin(retention, retention.c.project == projects.c.name)
)
_BY_NAME = _ALL.where(projects.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> Project:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    if row is None:
        raise NotFoundError(f"There is no project '{name}'.")
    return _project(row)


def by_name(connection: Connection) -> list[Project]:
    return [_project(row) for row in connection.execute(_ALL.order_by(projects.c.name))]


def names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(projects.c.name).order_by(projects.c.name)))


def create(connection: Connection, name: str, time_zone: str = "UTC", model_id: str | None = None) -> Project:
    values = {"name": name, "time_zone": time_zone, "model_id": model_id, "policy_version": 0, "created_at": now()}
    statement = upsert(connection, projects).values(values).on_conflict_do_nothing().returning(projects.c.name)
    if connection.scalar(statement) is None:
        raise ConflictError(f"The project '{name}' exists already.")
    set_policy(connection, name, Policy(), author_id=None)
    return get(connection, name)


def change(connection: Connection, name: str, **columns: str | None) -> Project:
    if columns:
        connection.execute(update(projects).where(projects.c.name == name).values(columns))
    return get(connection, name)


def set_retention(connection: Connection, name: str, days: int | None) -> None:
    setting = {"days": days, "changed_at": now()}
    new = upsert(connection, retention).values(project=name, **setting)
    differs = retention.c.days.is_distinct_from(days)
    connection.execute(new.on_conflict_do_update(index_elements=["project"], set_=setting, where=differs))


def lock_policy(connection: Connection, name: str) -> Policy:
    """The rules as written, without the model's defaults. Nobody else can change them until this transaction ends."""
    version = connection.scalar(
        select(projects.c.policy_version).where(projects.c.name == name).with_for_update(key_share=True)
    )
    if version is None:
        raise NotFoundError(f"There is no project '{name}'.")
    return policy_at(connection, name, version)


def policy_at(connection: Connection, name: str, version: int) -> Policy:
    """The rules of one version as written, without the model's defaults."""
    rules = connection.scalar(select(policies.c.rules).where(policies.c.project == name, policies.c.version == version))
    return Policy.model_validate(rules)


def set_policy(connection: Connection, name: str, policy: Policy, author_id: str | None) -> None:
    bump = update(projects).where(projects.c.name == name).values(policy_version=projects.c.policy_version + 1)
    version = connection.scalar(bump.returning(projects.c.policy_version))
    rules = policy.model_dump(mode="json")
    connection.execute(
        insert(policies).values(project=name, version=version, rules=rules, author_id=author_id, created_at=now())
    )


def _project(row: Row[Any]) -> Project:
    return Project(
        name=row.project_name,
        time_zone=row.project_time_zone,
        model=Model.model_validate(row),
        policy=Policy.model_validate(row.rules).with_defaults(row.confidence, row.review_below),
        policy_version=row.project_policy_version,
        retention_days=row.days,
        deleted_before=row.deleted_before,
        created_at=row.project_created_at,
    )
