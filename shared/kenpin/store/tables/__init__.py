"""The schema, one module per area."""

import pkgutil
from importlib import import_module

from sqlalchemy import MetaData

from kenpin.store.tables.base import metadata


def whole_schema() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
