"""Testing the live model on the frozen test set again and again."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, insert, select, update

from kenpin.errors import ConflictError
from kenpin.stats.estimate import Estimate
from kenpin.store import datasets, evaluations, projects, runs
from kenpin.store.database import Database
from kenpin.store.ids import now
from kenpin.store.runs import RunStatus
from kenpin.store.tables.quality import retests
from kenpin.store.tables.runs import runs as run_rows

HISTORY = 60


class Retest(BaseModel):
    """An evaluation that the schedule started."""

    run_id: str
    status: RunStatus
    error: str | None
    created_at: datetime
    test_set: str
    model: str
    precision: Estimate | None = Field(description="Null until it is done.")
    recall: Estimate | None


class Schedule(BaseModel):
    every_days: int | None = Field(description="Null: off.")
    due_at: datetime | None
    history: list[Retest] = Field(description=f"The last {HISTORY}, the newest first.")


def schedule_of(connection: Connection, project: str) -> Schedule:
    row = connection.execute(select(retests.c.every_days, retests.c.due_at).where(retests.c.project == project)).first()
    by_kenpin = select(run_rows.c.id).where(
        run_rows.c.project == project, run_rows.c.kind == evaluations.KIND, run_rows.c.author_id.is_(None)
    )
    run_ids = connection.scalars(by_kenpin.order_by(run_rows.c.id.desc()).limit(HISTORY)).all()
    every_days, due_at = row or (None, None)
    return Schedule(
        every_days=every_days, due_at=due_at, history=[_retest(runs.get(connection, each)) for each in run_ids]
    )


def set_schedule(connection: Connection, project: str, every_days: int | None) -> None:
    """The first test is due at once."""
    projects.lock_policy(connection, project)
    if every_days and datasets.current_test_set(connection, project) is None:
        raise ConflictError("This project has no test set. Upload a labelled data set and freeze it first.")
    connection.execute(delete(retests).where(retests.c.project == project))
    if every_days:
        connection.execute(insert(retests).values(project=project, every_days=every_days, due_at=now()))


def start_due(db: Database, moment: datetime) -> None:
    """Tests that were missed while Kenpin was down are made up by one."""
    with db.read() as connection:
        due = connection.execute(select(retests).where(retests.c.due_at <= moment)).all()
    for project, every_days, due_at in due:
        interval = timedelta(days=every_days)
        following = due_at + interval * ((moment - due_at) // interval + 1)
        with db.write() as connection:
            taken = update(retests).where(retests.c.project == project, retests.c.due_at == due_at)
            if connection.execute(taken.values(due_at=following)).rowcount:
                evaluations.start(connection, project, evaluations.NewEvaluation(), author_id=None)


def _retest(run: runs.Run) -> Retest:
    plan, overall = evaluations.Plan.model_validate(run.parameters), (run.result or {}).get("overall")
    scores = dict.fromkeys(("precision", "recall"))
    if overall:
        for name in scores:
            interval = overall["intervals"][name]
            scores[name] = Estimate(overall[name], interval and tuple(interval), overall["undefined"].get(name))
    described = run.model_dump(include={"status", "error", "created_at"})
    return Retest(run_id=run.id, test_set=plan.dataset_name, model=plan.candidate.name, **described, **scores)
