"""The menu. It lists the pages of gateway and review alike, since each may run without the other."""

from dataclasses import dataclass

from kenpin.store.accounts import Account
from kenpin.store.tables.core import Role


def _(text: str) -> str:
    """Marks a text for translation. The frame translates it."""
    return text


@dataclass(frozen=True, slots=True)
class Link:
    title: str
    path: str
    role: Role = Role.ADMIN  # administrators see everything
    all_projects: bool = False


MENU = {
    _("Work"): [
        Link(_("Detect"), "/", Role.CLIENT),
        Link(_("Jobs"), "/jobs", Role.CLIENT),
        Link(_("Counts"), "/counts", Role.CLIENT),
        Link(_("Review"), "/review", Role.REVIEWER),
        Link(_("Backlog"), "/review/backlog"),
    ],
    _("Measure"): [
        Link(_("Quality"), "/quality"),
        Link(_("Data sets"), "/datasets"),
        Link(_("Evaluations"), "/evaluations"),
        Link(_("Agreement"), "/agreement"),
        Link(_("Models"), "/models"),
    ],
    _("Set up"): [
        Link(_("Policy"), "/policy"),
        Link(_("Webhooks"), "/webhooks"),
        Link(_("People"), "/people", all_projects=True),
        Link(_("Projects"), "/projects", all_projects=True),
        Link(_("API keys"), "/keys", all_projects=True),
        Link(_("Status"), "/status", all_projects=True),
        Link(_("API reference"), "/docs", Role.CLIENT),
    ],
}


def menu_for(caller: Account) -> dict[str, list[Link]]:
    def allowed(link: Link) -> bool:
        return caller.role in (Role.ADMIN, link.role) and not (link.all_projects and caller.projects is not None)

    sections = {title: list(filter(allowed, links)) for title, links in MENU.items()}
    return {title: links for title, links in sections.items() if links}
