"""A policy from a target: what can be certified, and the certificates."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from kenpin.errors import ConflictError
from kenpin.stats.quality.scoring import WrongBy
from kenpin.store import certificates, replay
from kenpin.store.certificates import Certificate
from kenpin.store.replay import Offer
from kenpin.store.tables.core import Role
from kenpin.web.access import Caller, PathProject, Store, api
from kenpin.web.schemas import Body, Page, Paging

readers = api(Role.CLIENT, tag="Quality")
router = api(tag="Quality")


class Target(Body):
    target: float = Field(
        0.02, ge=0.001, le=0.5, description="The highest share of wrong images among those that no person sees."
    )
    wrong_by: WrongBy = Field("boxes", description="`boxes`: a false or missed object. `counts`: a count that is off.")


class NewCertificate(Target):
    policy_version: int | None = Field(None, description="If given, 409 unless this is still the version in force.")


@router.get("/projects/{name}/certification")
def get_certification_offer(project: PathProject, wanted: Annotated[Target, Query()], store: Store) -> Offer:
    """Review load against error, and the cheapest policy that the audits certify for a target. Nothing is saved."""
    with store.db.read() as connection:
        return replay.offer(connection, project, wanted.target, wanted.wrong_by)


@router.post("/projects/{name}/certificates", status_code=201)
def certify(body: NewCertificate, project: PathProject, caller: Caller, store: Store) -> Certificate:
    """Put the cheapest certified policy in force. 409 says how many more audits are needed, if there is none."""
    if body.policy_version not in (None, project.policy_version):
        raise ConflictError(f"The policy has changed: it is at version {project.policy_version}. Read it again.")
    certificates.check(store.db, project.name, audits=True)
    offer = get_certification_offer(project, body, store)
    with store.db.write() as connection:
        return certificates.issue(connection, project.name, offer, caller.id)


@readers.get("/projects/{name}/certificates")
def list_certificates(project: PathProject, paging: Annotated[Paging, Query()], store: Store) -> Page[Certificate]:
    """The newest first. Only the newest can be in force, and it is checked against the audits up to now."""
    certificates.check(store.db, project.name, audits=True)
    with store.db.read() as connection:
        found = certificates.newest_first(connection, project.name, paging.cursor, paging.limit + 1)
    return Page[Certificate].of(found, paging.limit, lambda each: each.id)
