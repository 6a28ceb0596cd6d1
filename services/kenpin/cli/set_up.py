"""What a server needs before it can take a job: the schema, a model, a project and an administrator."""

import os
from pathlib import Path

import typer
from sqlalchemy import Connection

from kenpin.cli.options import label_names, model_path
from kenpin.cli.wiring import reaching_the_database
from kenpin.errors import ConflictError
from kenpin.stats.promotion import fit_policy
from kenpin.store import accounts, models, projects, schema, sign_ins
from kenpin.store.backend import Backend
from kenpin.store.projects import Project
from kenpin.vision.download import sha256_of
from kenpin.vision.inspection import inspect_model


def set_up(backend: Backend, url: str | None) -> None:
    """Safe to repeat, and to run from several services at once. The first start prints a sign-in link to `url`."""
    with reaching_the_database():
        schema.migrate(backend.db)
        _choose_model(backend)
        with backend.db.write() as connection:
            schema.lock_set_up(connection)
            if projects.DEFAULT not in projects.names(connection):
                projects.create(connection, projects.DEFAULT)
            welcome = _ensure_administrator(connection, backend, url)
    if welcome:
        typer.echo(welcome, err=True)


def _choose_model(backend: Backend) -> None:
    """The server keeps its model until another is named."""
    settings = backend.settings
    with backend.db.read() as connection:
        if settings.model is None and models.default(connection):
            return
        known = models.newest_first(connection)
    path, labels = model_path(settings.model), label_names(settings.model_labels)
    sha256 = sha256_of(path)
    same = [model for model in known if model.sha256 == sha256 and (not labels or model.labels == list(labels))]
    source = same[0] if same else inspect_model(path, labels)
    with backend.db.write() as connection:
        schema.lock_set_up(connection)
        model = source if isinstance(source, models.Model) else models.add(connection, backend.files, path, source)
        before = projects.by_name(connection)
        models.make_default(connection, model)
        for project in before:
            _fit_policy(connection, project)


def _fit_policy(connection: Connection, before: Project) -> None:
    """A policy that is limited to the labels of the model before would hide all that the new one finds."""
    old, new = before.model, projects.get(connection, before.name).model
    if new.id == old.id:
        return
    written = projects.lock_policy(connection, before.name)
    try:
        fitted = fit_policy(written, old.labels, new.labels, same_family=old.family == new.family)
    except ConflictError as error:
        raise ConflictError(f"Project '{before.name}' cannot change to {new.name}. {error}") from error
    if fitted != written:
        projects.set_policy(connection, before.name, fitted, author_id=None)


def _ensure_administrator(connection: Connection, backend: Backend, url: str | None) -> str | None:
    """On the first start, the words that tell how to get in."""
    is_first_start, given = not accounts.exists_any(connection), backend.settings.admin_key
    if given:
        accounts.set_admin_key(connection, given.get_secret_value().strip())
    if not is_first_start:
        return None
    where = "KENPIN_ADMIN_KEY"
    if not given:
        key, file = accounts.new_key(), backend.settings.data_dir.resolve() / "admin.key"
        accounts.set_admin_key(connection, key)
        _write_privately(file, key)
        where = str(file)
    welcome = f"The administrator's API key is in {where}\n"
    if url is None:
        return welcome
    link = sign_ins.link(connection, accounts.get(connection, accounts.FIRST_ADMIN), url)
    return f"\nSign in once with this link:\n  {link}\n{welcome}"


def _write_privately(path: Path, secret: str) -> None:
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{secret}\n")
