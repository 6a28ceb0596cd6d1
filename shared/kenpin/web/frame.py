"""Rendering a page in the reader's language, inside the common frame."""

from collections.abc import Sequence
from datetime import datetime
from importlib.resources import files
from typing import Any

from babel import negotiate_locale
from babel.dates import format_datetime, format_timedelta
from babel.messages.pofile import read_po
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from kenpin.web.navigation import menu_for

LANGUAGES = {"en": "English", "ja": "日本語"}
LANGUAGE_COOKIE = "kenpin_language"


class Frame:
    """The templates and translations of some packages: their `templates/` and `locale/*.LANGUAGE.po`."""

    def __init__(self, packages: Sequence[str]) -> None:
        self._packages = packages
        self._environments: dict[str, Environment] = {}

    def environment(self, language: str) -> Environment:
        if language not in self._environments:
            self._environments[language] = self._build(language)
        return self._environments[language]

    def _build(self, language: str) -> Environment:
        messages = translations(self._packages, language)
        environment = Environment(
            loader=ChoiceLoader([PackageLoader(package) for package in self._packages]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )

        def translate(text: str, /, **values: object) -> str:
            translated = messages.get(text, text)
            return translated.format(**values) if values else translated

        def moment(value: datetime, zone: str = "UTC") -> str:
            return format_datetime(value, "yyyy-MM-dd HH:mm", tzinfo=zone, locale=language)  # type: ignore[arg-type]

        environment.globals.update(_=translate, messages=messages, language=language, languages=LANGUAGES)
        environment.filters.update(
            moment=moment,
            duration=lambda span: format_timedelta(span, locale=language),
            number=lambda value: f"{value:,}",
            percent=lambda value, digits=1: "-" if value is None else f"{value:.{digits}%}",
        )
        return environment


def translations(packages: Sequence[str], language: str) -> dict[str, str]:
    messages: dict[str, str] = {}
    for package in packages:
        for catalogue in files(package).joinpath("locale").iterdir():
            if catalogue.name.endswith(f".{language}.po"):
                with catalogue.open("rb") as file:
                    messages |= {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id}
    return messages


def language_of(request: Request) -> str:
    accepted = [entry.split(";")[0].strip() for entry in request.headers.get("accept-language", "").split(",")]
    wanted = [request.cookies.get(LANGUAGE_COOKIE, ""), *accepted]
    return (negotiate_locale(wanted, list(LANGUAGES), sep="-") or "en").lower()


def render(request: Request, template: str, /, status_code: int = 200, **context: Any) -> HTMLResponse:
    frame: Frame = request.app.state.frame
    caller = getattr(request.state, "caller", None)
    menu = menu_for(caller) if caller else {}
    paths = (link.path for links in menu.values() for link in links)
    around = {
        "request": request,
        "me": caller,
        "menu": menu,
        "here": max(
            (path for path in paths if f"{request.url.path}/".startswith(f"{path}/")), default=request.url.path
        ),
        "project": getattr(request.state, "project", None),
        "project_choices": getattr(request.state, "project_choices", []),
    }
    page = frame.environment(language_of(request)).get_template(template).render(around | context)
    return HTMLResponse(page, status_code)
