"""Trying an uploaded model, and making it a version if it works."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from kenpin.errors import KenpinError
from kenpin.stats.routing import Label
from kenpin.store import models, registry
from kenpin.store.model_uploads import Plan
from kenpin.tasks.runs import Work
from kenpin.vision.inspection import Vetted, vet_upload


def run(work: Work) -> dict[str, str]:
    model_id, plan = work.run.subject or "", Plan.model_validate(work.run.parameters)
    with work.backend.db.read() as connection:
        if registry.exists(connection, model_id):
            return {"model_id": model_id}
    work.progress("Trying the model")
    try:
        vetted = _vetted(work.backend.files.path(models.file_key(model_id)), plan)
    except KenpinError:
        work.backend.files.delete(models.file_key(model_id))
        raise
    stated = vetted.licence if vetted.licence and vetted.licence.isprintable() else None
    with work.backend.db.write() as connection:
        build = replace(vetted.build, name=plan.name)
        registry.add(connection, model_id, work.run, build, registry.Origin(plan.licence or stated))
    return {"model_id": model_id}


def _vetted(stored: Path, plan: Plan) -> Vetted:
    with TemporaryDirectory() as folder:  # So that messages name the file as its owner does.
        (link := Path(folder, plan.filename)).symlink_to(stored)
        try:
            vetted = vet_upload(link, plan.labels)
            TypeAdapter(tuple[Label, ...]).validate_python(vetted.build.labels)
        except KenpinError as error:
            raise KenpinError(str(error).replace(f"{folder}/", "")) from error
        except ValidationError as error:
            raise KenpinError(
                "A label of the model is empty, too long or has control characters. Give `labels`."
            ) from error
    return vetted
