"""Filters as a form or a spreadsheet sends them."""

from typing import Any

from pydantic import model_validator

from kenpin.store.projects import Project
from kenpin.web.schemas import Body


class Filters(Body):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value != ""}

    @staticmethod
    def spelt(label: str | None, project: Project) -> str | None:
        """The label in the project's letter case. One that the project no longer has stays as it is."""
        if label is None or label in project.labels:
            return label
        return next((known for known in project.labels if known.casefold() == label.strip().casefold()), label)
