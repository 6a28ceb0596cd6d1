"""The server's settings, read from `KENPIN_*` variables. docs/settings.md describes each."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from kenpin.addresses import allowed_networks
from kenpin.errors import KenpinError

# Read where they are used, because the client and the commands that need no server do without `Settings`.
OTHER_VARIABLES = ("KENPIN_CACHE_DIR", "KENPIN_MODELS_DIR", "KENPIN_MODEL_MIRROR", "KENPIN_URL", "KENPIN_KEY")

_SCHEMES = {
    "database_url": ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite://"),
    "redis_url": ("redis://", "rediss://"),
    "public_url": ("http://", "https://"),
    "s3_endpoint": ("http://", "https://"),
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KENPIN_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("kenpin-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    public_url: str | None = None
    admin_key: Annotated[SecretStr, Field(min_length=12)] | None = None

    s3_bucket: str | None = None
    s3_endpoint: str | None = None
    s3_region: str = "us-east-1"
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None

    model: str | None = None
    model_labels: str | None = None
    inference_workers: NonNegativeInt | None = None

    max_image_bytes: PositiveInt = 50_000_000
    max_image_pixels: PositiveInt = 120_000_000
    max_upload_bytes: PositiveInt = 4_000_000_000
    max_queued_jobs: PositiveInt = 10_000
    min_free_bytes: NonNegativeInt = 1_000_000_000
    job_seconds: PositiveInt = 120
    lease_seconds: Annotated[int, Field(ge=2)] = 15

    webhook_networks: str = ""

    log_level: Literal["info", "warning", "error"] = "info"
    heartbeat_file: Path | None = None

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator(*_SCHEMES)
    @classmethod
    def _is_an_address(cls, value: str | SecretStr | None, field: ValidationInfo) -> str | SecretStr | None:
        schemes = _SCHEMES[field.field_name or ""]
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        if text is not None and not text.startswith(schemes):
            raise ValueError(f"must start with {' or '.join(schemes)}")
        return value

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.redis_url and not self.database_url:
            raise ValueError("KENPIN_REDIS_URL needs KENPIN_DATABASE_URL, the database that all services share")
        allowed_networks(self.webhook_networks)
        needed = (self.s3_bucket, self.s3_access_key, self.s3_secret_key)
        if (any(needed) or self.s3_endpoint) and not all(needed):
            raise ValueError("S3 storage needs KENPIN_S3_BUCKET, KENPIN_S3_ACCESS_KEY and KENPIN_S3_SECRET_KEY")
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
        raise KenpinError("; ".join(faults).replace("Value error, ", "")) from None
