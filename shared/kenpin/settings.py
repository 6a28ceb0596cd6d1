"""The server's settings, read from `KENPIN_*` variables. docs/settings.md describes each."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from kenpin.errors import KenpinError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KENPIN_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("kenpin-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    public_url: str | None = None
    admin_key: Annotated[SecretStr, Field(min_length=12)] | None = None

    model: str | None = None
    model_labels: str | None = None
    inference_workers: NonNegativeInt | None = None

    max_image_bytes: PositiveInt = 50_000_000
    max_image_pixels: PositiveInt = 120_000_000
    max_upload_bytes: PositiveInt = 4_000_000_000
    max_queued_jobs: PositiveInt = 10_000
    job_seconds: PositiveInt = 120
    lease_seconds: Annotated[int, Field(ge=2)] = 15

    webhook_networks: str = ""

    @model_validator(mode="after")
    def _workers_share_a_database(self) -> Self:
        if self.redis_url and not self.database_url:
            raise ValueError("KENPIN_REDIS_URL needs KENPIN_DATABASE_URL, the database that all services share")
        return self


def load_settings(**options: object) -> Settings:
    """The environment's settings, overridden by the command's options that were given."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        faults = [
            f"KENPIN_{str(fault['loc'][0]).upper()}: {fault['msg']}" if fault["loc"] else fault["msg"]
            for fault in error.errors()
        ]
        raise KenpinError("; ".join(faults)) from None
