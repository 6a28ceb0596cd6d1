"""Changing a project's model: a comparison on the test set, the switch that it allows, and the way back.

A promotion is a run whose subject is the test set. Workers read the project's model with each job, so a switch is one
transaction.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, insert, select

from kenpin.errors import ConflictError
from kenpin.stats.promotion import MODEL_RULES, fit_policy
from kenpin.stats.routing import Policy, Threshold
from kenpin.store import datasets, evaluations, models, projects, runs
from kenpin.store.evaluations import Contender, Id
from kenpin.store.ids import new_id, now
from kenpin.store.models import Model
from kenpin.store.projects import Project
from kenpin.store.runs import Run, RunStatus
from kenpin.store.signals import Queue
from kenpin.store.tables import core
from kenpin.store.tables.registry import switches

KIND = "promotion"


class NewPromotion(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model_id: Id = Field(description="The candidate.")
    confidence: Threshold | None = Field(
        None, description="To serve it at. Null: the policy's, or the model's own if it is of another family."
    )
    dry_run: bool = Field(False, description="Compare, and switch nothing.")


class Plan(evaluations.Plan):
    """The baseline is the live model."""

    baseline: Contender
    dry_run: bool
    live_rules: dict[str, Any]
    rules: dict[str, Any]  # those that the candidate would be served under


class Switch(BaseModel, from_attributes=True):
    id: str
    kind: Literal["promotion", "override", "rollback"]
    model_id: str
    model: str
    previous_model_id: str
    previous_model: str
    previous_policy_version: int
    promotion_id: str | None = Field(description="The comparison. Null for a rollback.")
    undoes_id: str | None = Field(description="The switch that a rollback undid.")
    reason: str | None
    author: str | None
    created_at: datetime


_NEW, _OLD = core.models.alias("new_model"), core.models.alias("old_model")
_ALL = (
    select(switches, _NEW.c.name.label("model"), _OLD.c.name.label("previous_model"))
    .add_columns(core.accounts.c.name.label("author"))
    .join(_NEW, _NEW.c.id == switches.c.model_id)
    .join(_OLD, _OLD.c.id == switches.c.previous_model_id)
    .outerjoin(core.accounts, core.accounts.c.id == switches.c.author_id)
)


def start(connection: Connection, project_name: str, asked: NewPromotion, author_id: str) -> Run:
    written = projects.lock_policy(connection, project_name)
    project = projects.get(connection, project_name)
    live, candidate = project.model, models.usable(connection, project.name, asked.model_id)
    if candidate.id == live.id:
        raise ConflictError("This model is in service already.")
    if (test_set := datasets.current_test_set(connection, project.name)) is None:
        raise ConflictError("A promotion is decided on a test set, and this project has none. Freeze one first.")
    fitted = fit_policy(written, live.labels, candidate.labels, same_family=live.family == candidate.family)
    fitted = fitted.model_copy(update={"confidence": asked.confidence or fitted.confidence})
    plan = Plan(
        dataset_name=test_set.name,
        candidate=_as_served(candidate, fitted),
        baseline=_as_served(live, written),
        scope=None if written.labels is None else [*(fitted.labels or ()), *written.labels, *fitted.extra_labels],
        dry_run=asked.dry_run,
        live_rules=_model_rules(written),
        rules=_model_rules(fitted),
    )
    return runs.start(
        connection, project.name, Queue.METRICS, KIND, plan, author_id=author_id, subject=test_set.id, is_report=True
    )


def carry_out(connection: Connection, promotion: Run, author_id: str | None, override: str | None = None) -> Switch:
    """Switch to the candidate, provided that the comparison is still of what is being served."""
    plan = Plan.model_validate(promotion.parameters)
    written = projects.lock_policy(connection, promotion.project)
    if done := switch_of(connection, promotion.id):
        return done
    project = projects.get(connection, promotion.project)
    test_set = datasets.current_test_set(connection, project.name)
    changed = {
        "model": project.model.id != plan.baseline.model_id,
        "thresholds or labels": _model_rules(written) != plan.live_rules,
        "test set": test_set is None or test_set.id != promotion.subject,
    }
    if what := [name for name, differs in changed.items() if differs]:
        raise ConflictError(f"The project's {what[0]} changed after this comparison was asked for. Compare again.")
    assert plan.candidate.model_id
    record = {"kind": "override" if override else "promotion", "promotion_id": promotion.id, "reason": override}
    return _switch(connection, project, plan.candidate.model_id, plan.rules, author_id, record)


def override(connection: Connection, promotion: Run, reason: str, author_id: str) -> Switch:
    if promotion.status != RunStatus.DONE or not promotion.result or not promotion.result["refused"]:
        raise ConflictError("Only a promotion that was refused can be overridden.")
    projects.lock_policy(connection, promotion.project)
    if switch_of(connection, promotion.id):
        raise ConflictError("This refusal has been overridden already.")
    return carry_out(connection, promotion, author_id, reason)


def roll_back(
    connection: Connection, project_name: str, author_id: str, switch_id: str | None = None, reason: str | None = None
) -> Switch:
    """Undo the latest switch that still stands. If `switch_id` is given, it must be that one."""
    written = projects.lock_policy(connection, project_name)
    if (last := standing(connection, project_name)) is None:
        raise ConflictError("There is no promotion to roll back.")
    if switch_id not in (None, last.id):
        raise ConflictError("That is not the latest promotion that still stands.")
    earlier = projects.policy_at(connection, project_name, last.previous_policy_version)
    for_reviewers = set(written.extra_labels) - set(models.get(connection, last.previous_model_id).labels)
    extra = list(dict.fromkeys([*earlier.extra_labels, *sorted(for_reviewers)]))
    rules, record = _model_rules(earlier) | {"extra_labels": extra}, {"kind": "rollback", "undoes_id": last.id}
    project = projects.get(connection, project_name)
    return _switch(connection, project, last.previous_model_id, rules, author_id, record | {"reason": reason})


def standing(connection: Connection, project: str) -> Switch | None:
    """The switch that a rollback would undo."""
    undone = select(switches.c.undoes_id).where(switches.c.undoes_id.is_not(None)).correlate(None)
    stands = (switches.c.project == project) & (switches.c.kind != "rollback") & switches.c.id.not_in(undone)
    return next(iter(_latest(connection, 1, stands)), None)


def switch_of(connection: Connection, promotion_id: str) -> Switch | None:
    return next(iter(_latest(connection, 1, switches.c.promotion_id == promotion_id)), None)


def history(connection: Connection, project: str, before: str | None = None, limit: int = 50) -> list[Switch]:
    return _latest(connection, limit, switches.c.project == project, *([switches.c.id < before] if before else []))


def _switch(
    connection: Connection,
    project: Project,
    model_id: str,
    rules: dict[str, Any],
    author_id: str | None,
    record: dict[str, Any],
) -> Switch:
    row = {"id": new_id(), "project": project.name, "model_id": model_id, "author_id": author_id, "created_at": now()}
    before = {"previous_model_id": project.model.id, "previous_policy_version": project.policy_version}
    connection.execute(insert(switches).values(row | before | record))
    follows_the_server = models.get(connection, model_id).is_default
    projects.change(connection, project.name, model_id=None if follows_the_server else model_id)
    written = projects.policy_at(connection, project.name, project.policy_version)
    if (wanted := Policy.model_validate(written.model_dump() | rules)) != written:
        projects.set_policy(connection, project.name, wanted, author_id)
    return _latest(connection, 1, switches.c.id == row["id"])[0]


def _latest(connection: Connection, limit: int, *conditions: ColumnElement[bool]) -> list[Switch]:
    found = _ALL.where(*conditions).order_by(switches.c.id.desc()).limit(limit)
    return [Switch.model_validate(row) for row in connection.execute(found)]


def _model_rules(policy: Policy) -> dict[str, Any]:
    return policy.model_dump(mode="json", include=set(MODEL_RULES))


def _as_served(model: Model, written: Policy) -> Contender:
    per_label = {label: rule.confidence for label, rule in written.per_label.items() if rule.confidence}
    confidence = written.confidence or model.confidence
    return Contender(name=model.name, model_id=model.id, confidence=confidence, per_label=per_label)
