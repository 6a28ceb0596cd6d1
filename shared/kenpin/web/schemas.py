"""Types that many calls share."""

from collections.abc import Callable, Sequence
from typing import Annotated, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")

Text = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    """A request's body. A misspelt field is an error, not a silent no-op."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(Body):
    limit: int = Field(50, ge=1, le=500)
    cursor: Text | None = Field(None, description="The `next_cursor` of the page before.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = Field(None, description="Null on the last page.")

    @classmethod
    def of(cls, found: Sequence[Item], limit: int, cursor_of: Callable[[Item], str]) -> Self:
        """A page from up to `limit + 1` items: the extra one tells that there is more."""
        return cls(items=list(found[:limit]), next_cursor=cursor_of(found[limit - 1]) if len(found) > limit else None)
