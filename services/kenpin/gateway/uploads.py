"""The fields of a form that is spooled, which FastAPI neither checks nor describes."""

from typing import Any, TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from kenpin.gateway.spool import Spool

Fields = TypeVar("Fields", bound=BaseModel)

FILE = {"type": "string", "format": "binary"}


def fields_of(upload: Spool, fields: type[Fields]) -> Fields:
    try:
        return fields.model_validate({name: text for name, text in upload.fields.items() if text})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


def form_of(files: dict[str, Any], fields: type[BaseModel]) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    schema = {"type": "object", "properties": files | fields.model_json_schema()["properties"], "required": [*files]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}
