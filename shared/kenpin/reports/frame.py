"""The frame of every stand-alone report: one HTML file with no script, that needs no network and prints well.

A report is a template in `templates/` that extends `base.html`.
"""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from kenpin.reports import text


def render(template: str, /, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("kenpin.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": text.percent,
        "points": text.points,
        "decimal": text.decimal,
        "number": text.number,
        "counted": text.counted,
    }
    return environment
