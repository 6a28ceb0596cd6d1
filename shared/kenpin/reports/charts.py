"""Matplotlib charts as inline SVG, in the reports' style."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from kenpin.reports.palette import ACCENT, BAD, FONTS, HAIRLINE, INK, MUTED, SECOND, WARNING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's settings are global, and a server draws on several threads.
_DRAWING = threading.Lock()
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, so the browser's fonts show every script
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={[ACCENT, SECOND, WARNING, BAD]}, linestyle=['-', '--', ':', '-.'])",
    "grid.color": HAIRLINE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
}


def chart(draw: Callable[["Axes"], object], description: str, size: tuple[float, float] = (4.6, 3.1)) -> Markup:
    """What `draw` puts on one pair of axes. `description` is read to those who cannot see it; `size` is in inches.

    Successive lines differ in dashes as well as in colour.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    output = io.StringIO()
    with _DRAWING, rc_context({**_STYLE, "svg.hashsalt": description}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(output, format="svg", transparent=True)
    # Keep the drawing alone: Matplotlib's style sheet and font names would reach into the page around it.
    drawing = output.getvalue().split("</defs>", 1)[1]
    drawing = re.sub(r'(<text style="[^"]*?)font-family: [^;"]*;?', r"\1", drawing)
    opening = Markup(
        '<svg class="chart" xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" role="img" '
        'viewBox="0 0 {:g} {:g}" aria-label="{}" font-family="{}" stroke-linejoin="round">'
    )
    return opening.format(size[0] * 72, size[1] * 72, description, FONTS) + Markup(drawing)
