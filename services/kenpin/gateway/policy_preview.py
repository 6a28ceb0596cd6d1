"""What a change of policy would do, and the page on which it is made."""

from collections import Counter
from collections.abc import Sequence

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import select

from kenpin.gateway.policy import PolicyChange, VersionPaging, changed, list_policy_versions
from kenpin.stats.routing import Reason, Routing, route
from kenpin.store import candidates, projects
from kenpin.store.review_opening import reviewers_of
from kenpin.store.tables.jobs import jobs, predictions
from kenpin.web.access import PageProject, PathProject, Store, api, pages
from kenpin.web.frame import render

router = api(tag="Policy")
policy_pages = pages()

RECENT_JOBS = 1000


class Load(BaseModel):
    reviewed: int = Field(description="How many of the jobs go to review. Audits and second opinions come on top.")
    share: float | None = Field(description="Null if there are no jobs.")
    reasons: dict[Reason, int] = Field(description="A job can have several.")


class Preview(BaseModel):
    jobs: int = Field(description="Of the project's last 1,000 jobs, those that its present model answered.")
    current: Load
    proposed: Load


@router.post("/projects/{name}/policy/preview")
def preview_policy(body: PolicyChange, project: PathProject, store: Store) -> Preview:
    """What share of recent jobs the policy would send to review, before and after this change. Nothing is saved."""
    recent = select(*jobs.c["id", "expected_counts"]).where(jobs.c.project == project.name, ~jobs.c.labelling)
    last = recent.order_by(jobs.c.id.desc()).limit(RECENT_JOBS).subquery()
    with store.db.read() as connection:
        written = projects.policy_at(connection, project.name, project.policy_version)
        rows = connection.execute(
            select(*predictions.c["candidates", "cap_score"], last.c.expected_counts)
            .join(last, last.c.id == predictions.c.job_id)
            .where(predictions.c.model_id == project.model.id)
        ).all()
    wanted = changed(written, body, project).with_defaults(project.model.confidence, project.model.review_below)
    seen = [(candidates.unpack(row.candidates), row.cap_score, row.expected_counts) for row in rows]
    current, proposed = (_load([route(policy, *each) for each in seen]) for policy in (project.policy, wanted))
    return Preview(jobs=len(seen), current=current, proposed=proposed)


@policy_pages.get("/policy")
def policy_page(request: Request, project: PageProject, store: Store) -> HTMLResponse:
    with store.db.read() as connection:
        written = projects.policy_at(connection, project.name, project.policy_version)
        reviewers = len(reviewers_of(connection, project.name))
    history = list_policy_versions(project, VersionPaging(limit=20), store).items
    return render(request, "policy.html", rules=written, reviewers=reviewers, history=history)


def _load(routings: Sequence[Routing]) -> Load:
    reviewed = sum(bool(each.reasons) for each in routings)
    reasons = Counter(reason for each in routings for reason in each.reasons)
    share = reviewed / len(routings) if routings else None
    return Load(reviewed=reviewed, share=share, reasons={reason: reasons[reason] for reason in Reason})
