"""kenpin submit: send a folder to a server as a batch. The server remembers what it has, so no state is kept here."""

import hashlib
import json
import re
import time
import unicodedata
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from kenpin.cli.photos import find_photos
from kenpin.cli.terminal import Progress, as_text, harmless, plural
from kenpin.client import Batch, Client, ClientError
from kenpin.client.api import DEFAULT_URL
from kenpin.errors import KenpinError

app = typer.Typer(add_completion=False)

_FIRST_CONTACT_SECONDS = 3  # A mistyped address should not look like a restart.
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Sending:
    """Batches that agree in all of this are runs of one command."""

    name: str
    reference: str | None
    source: str | None


@app.command()
def submit(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Photos, also in folders below it.")],
    url: Annotated[str, typer.Option(envvar="KENPIN_URL", help="The server.")] = DEFAULT_URL,
    key: Annotated[
        str | None, typer.Option(envvar=["KENPIN_KEY", "KENPIN_ADMIN_KEY"], help="An API key. Prefer the variable.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="Default: `default`, or the key's one project.")] = None,
    reference: Annotated[str | None, typer.Option(help="Given to each job, such as an order number.")] = None,
    source: Annotated[str | None, typer.Option(help="Given to each job: the camera or site.")] = None,
    name: Annotated[str | None, typer.Option(help="The batch's name. Default: the folder's.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the model has answered every photo.")] = True,
) -> None:
    """Send a folder of photos to a server. Run it again to resume: only what the server lacks is sent."""
    search = find_photos([folder], is_drawing=lambda _: False)
    if not search.photos:
        raise KenpinError(f"There are no photos in {as_text(folder)}.")
    photos: dict[str, Path] = {}
    for photo in search.photos:
        if (twin := photos.setdefault(_name_on_server(search.relative(photo)), photo)) != photo:
            raise KenpinError(f"{as_text(twin)} and {as_text(photo)} would have the same name on the server.")
    sending = Sending(name or as_text(Path(folder.resolve().name or "photos")), reference or None, source or None)
    faults = [f"{as_text(each.path)}: {each.reason}" for each in search.unreadable]
    try:
        with Client(url, key, project=project, retry_seconds=_FIRST_CONTACT_SECONDS, on_retry=_Notices()) as client:
            client.project = client.project_name()
            client.retry_seconds = _PATIENCE_SECONDS
            batches = _send(client, photos, sending, faults)
            for batch in batches:
                typer.echo(_summary(_answered(client, batch) if wait else client.batch(batch.id)))
                typer.echo(f"{url.rstrip('/')}/jobs?project={batch.project}&batch_id={batch.id}")
                for status in ("refused", "failed"):
                    unusable = client.batch_files(batch, status)
                    faults += [f"{file.filename}: {file.error}" for file in unusable if file.filename in photos]
    except ClientError as error:
        raise KenpinError(harmless(str(error))) from error
    for fault in faults:
        _say(f"Error: {fault}")
    raise typer.Exit(1 if faults else 0)


def _send(client: Client, photos: dict[str, Path], sending: Sending, faults: list[str]) -> list[Batch]:
    """Send what is missing, and give the batches that hold the folder's photos."""
    alike = (sending.reference, sending.source)
    earlier = [batch for batch in client.batches(name=sending.name) if (batch.reference, batch.source) == alike]
    holders, missing = {}, dict(photos)
    for batch in earlier:
        for file in client.batch_files(batch):
            if file.filename in missing and file.sha256 == _sha256(missing[file.filename]):
                holders[batch.id] = batch
                del missing[file.filename]
    if len(missing) < len(photos):
        _say(f"The server has {len(photos) - len(missing)} of {plural(len(photos), 'photo')} already.")

    batch_in_use = next((batch for batch in earlier if batch.status == "open"), None)
    if missing and not batch_in_use:
        # Two runs at the same moment come to the same key, and so share one batch.
        key = hashlib.sha256(json.dumps([asdict(sending), [batch.id for batch in earlier]]).encode()).hexdigest()
        batch_in_use = client.open_batch(**asdict(sending), idempotency_key=key)
    if batch_in_use and (missing or batch_in_use.id in holders):
        with Progress(len(missing)) as progress:
            client.add_files(batch_in_use, _contents(missing, progress, faults))
        holders[batch_in_use.id] = client.close_batch(batch_in_use)
    return [holders[batch_id] for batch_id in sorted(holders)]


def _contents(photos: dict[str, Path], progress: Progress, faults: list[str]) -> Iterator[tuple[str, bytes]]:
    for name, path in photos.items():
        try:
            content = path.read_bytes()
        except OSError as error:
            faults.append(f"{as_text(path)}: {error.strerror}.")
        else:
            yield name, content
        progress.advance(succeeded=True)


def _answered(client: Client, batch: Batch) -> Batch:
    batch = client.batch(batch.id)
    if left := batch.progress.queued + batch.progress.running:
        _say("All is stored. Waiting for the model, which goes on if you press Ctrl-C.")
    with Progress(left) as progress:
        while left:
            time.sleep(min(0.1 + left / 100, 1))
            batch = client.batch(batch.id)
            while left > batch.progress.queued + batch.progress.running:
                progress.advance(succeeded=True)
                left -= 1
    return batch


def _summary(batch: Batch) -> str:
    states = [f"{number} {state.replace('_', ' ')}" for state, number in batch.progress.model_dump().items() if number]
    return f"Batch {batch.id} has {plural(batch.total, 'file')}: {', '.join(states)}."


def _name_on_server(relative: Path) -> str:
    """The same on every system, and without the characters that a form would spell otherwise."""
    name = unicodedata.normalize("NFC", "/".join(as_text(Path(part)) for part in relative.parts))
    return re.sub(r'["\\\x00-\x1f]', lambda found: f"%{ord(found[0]):02X}", name)[-500:]


def _sha256(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""  # It counts as missing, and sending it tells why it cannot be read.


def _say(text: str) -> None:
    typer.echo(harmless(text), err=True)


class _Notices:
    """Tells why nothing moves, but not at every retry."""

    _quiet_until = 0.0

    def __call__(self, error: ClientError) -> None:
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 30
            _say(f"{error} Trying again.")
