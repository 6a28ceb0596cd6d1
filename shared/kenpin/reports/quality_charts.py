"""The charts of live quality, from a description that is small enough to travel in an address."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kenpin.reports.charts import chart
from kenpin.reports.palette import MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Words = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Share = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[float, Field(ge=0, le=100_000)]  # a share, or days since 1970

_MARKERS = "os^D"


class Line(BaseModel):
    name: Words
    # x and y, and the interval of y if it has one. A gap in the line has x alone.
    points: list[tuple[Place] | tuple[Place, Share] | tuple[Place, Share, Share, Share]] = Field(max_length=300)


class Chart(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    title: Words
    lines: list[Line] = Field(max_length=len(_MARKERS))
    x: Literal["days", "share"] = "days"
    x_name: Words = ""
    y_name: Words = ""
    level: tuple[Share, Words] | None = None  # a named horizontal line
    top: Share | None = None
    wide: bool = False

    @model_validator(mode="after")
    def _rounded(self) -> Self:
        for line in self.lines:
            line.points = [tuple(round(number, 4) for number in point) for point in line.points]  # type: ignore[misc]
        return self

    def svg(self) -> str:
        return chart(self.draw, self.title, (7.2, 3.4) if self.wide else (3.4, 2.4))

    def draw(self, axes: "Axes") -> None:
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        gap = [float("nan")] * 3
        for line, marker in zip(self.lines, _MARKERS, strict=False):
            x, y, low, high = ([[*point, *gap][column] for point in line.points] for column in range(4))
            [drawn] = axes.plot(x, y, marker=marker if len(x) <= 60 else "", markersize=3.5, label=line.name)
            axes.fill_between(x, low, high, color=drawn.get_color(), alpha=0.1, linewidth=0)
            axes.vlines(x, low, high, color=drawn.get_color(), alpha=0.35, linewidth=1)
        if self.level:
            axes.axhline(self.level[0], color=MUTED, linewidth=1, linestyle="-.", label=self.level[1])
        bottom, top = axes.get_ylim()
        axes.set(xlabel=self.x_name, ylabel=self.y_name)
        axes.set_ylim((0, self.top) if self.top else (max(bottom, -0.005), min(top, 1.005)))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if self.x == "share":
            axes.set_xlim(0, 1)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        else:
            places = [point[0] for line in self.lines for point in line.points] or [0]
            axes.set_xlim(int(min(places)) - 0.4, int(max(places)) + 1)
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
            axes.xaxis.set_major_formatter(lambda day, _: f"{datetime.fromtimestamp(day * 86_400, UTC):%m-%d}")
        if self.lines:
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), ncols=3 if len(self.lines) < 4 else 2, borderaxespad=0.2
            )
