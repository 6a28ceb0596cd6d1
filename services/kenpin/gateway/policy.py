"""A project's policy: reading it, changing it, and its history."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field
from sqlalchemy import select

from kenpin.errors import ConflictError, KenpinError
from kenpin.stats.names import label_key, some
from kenpin.stats.routing import Policy
from kenpin.store import projects
from kenpin.store.projects import Project
from kenpin.store.tables.core import Role, accounts, policies
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Page, Paging

readers = api(Role.CLIENT, tag="Policy")
editors = api(tag="Policy")


class PolicyInForce(Policy):
    """The rules, with the model's thresholds wherever the project sets none."""

    version: int
    from_model: list[str] = Field(description="The fields whose value is the model's default, and follows the model.")


class PolicyChange(Policy):
    """Only the fields given change. A list or a map is replaced whole."""

    version: int | None = Field(None, description="If given, 409 unless this is still the version in force.")
    from_model: list[str] = Field(
        [], description="As it was read. These fields keep following the model if their value is unchanged."
    )


class PolicyVersion(BaseModel):
    version: int
    author: str | None
    created_at: datetime
    rules: Policy = Field(description="As written: a null threshold is the model's.")
    changes: dict[str, Any] = Field(description="The rules that differ from the version before.")


class VersionPaging(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$", description="The `next_cursor` of the page before.")


@readers.get("/projects/{name}/policy")
def get_policy(project: PathProject, store: Store) -> PolicyInForce:
    """The rules in force."""
    with store.db.read() as connection:
        return _in_force(project, projects.policy_at(connection, project.name, project.policy_version))


@editors.patch("/projects/{name}/policy")
def change_policy(body: PolicyChange, project: PathProject, caller: Caller, store: Store) -> PolicyInForce:
    """Make a new version, for the jobs that the model answers from now on."""
    with store.db.write() as connection:
        written = projects.lock_policy(connection, project.name)
        project = projects.get(connection, project.name)
        if body.version not in (None, project.policy_version):
            raise ConflictError(f"The policy has changed: it is at version {project.policy_version}. Read it again.")
        wanted = changed(written, body, project)
        if wanted != written:
            projects.set_policy(connection, project.name, wanted, caller.id)
        return _in_force(projects.get(connection, project.name), wanted)


@editors.get("/projects/{name}/policy/history")
def list_policy_versions(
    project: PathProject, paging: Annotated[VersionPaging, Query()], store: Store
) -> Page[PolicyVersion]:
    """Every version, the newest first."""
    before = int(paging.cursor or project.policy_version + 1)
    with store.db.read() as connection:
        rows = connection.execute(
            select(policies, accounts.c.name.label("author"))
            .outerjoin(accounts)
            .where(policies.c.project == project.name, policies.c.version < before)
            .order_by(policies.c.version.desc())
            .limit(paging.limit + 1)
        ).all()
    rules = [Policy.model_validate(row.rules).model_dump() for row in rows]
    versions = [
        PolicyVersion(**row._asdict(), changes={name: value for name, value in own.items() if value != earlier[name]})
        for row, own, earlier in zip(rows, rules, [*rules[1:], *rules[-1:]], strict=True)
    ]
    return Page[PolicyVersion].of(versions, paging.limit, lambda each: str(each.version))


def changed(written: Policy, change: PolicyChange, project: Project) -> Policy:
    """The rules after a change. A misspelt label would silently drop or miss objects, so it is refused."""
    given = change.model_dump(include=change.model_fields_set & Policy.model_fields.keys())
    for name in {"confidence", "review_below"} & set(change.from_model):
        if given.get(name) == getattr(project.model, name):
            given[name] = None
    known = {label_key(label): label for label in project.model.labels}

    def of_model(label: str) -> str:
        if label in project.model.labels:
            return label
        if label_key(label) not in known:
            listed = some(project.model.labels, 12)
            raise KenpinError(f"The model has no label '{label}' (it has {listed}). Others belong in extra_labels.")
        return known[label_key(label)]

    if given.get("labels") is not None:
        given["labels"] = list(dict.fromkeys(map(of_model, given["labels"])))
    if "per_label" in given:
        given["per_label"] = {of_model(label): rule for label, rule in given["per_label"].items()}
    if "extra_labels" in given:
        extra = (label.strip() for label in given["extra_labels"])
        given["extra_labels"] = list(dict.fromkeys(known.get(label_key(label), label) for label in extra if label))
    policy = Policy.model_validate(written.model_dump() | given)
    if policy.labels == [] and not policy.extra_labels:
        raise KenpinError("A project needs at least one label. For all of the model's, set labels to null.")
    return policy


def _in_force(project: Project, written: Policy) -> PolicyInForce:
    from_model = [name for name in ("confidence", "review_below") if getattr(written, name) is None]
    return PolicyInForce(**project.policy.model_dump(), version=project.policy_version, from_model=from_model)
