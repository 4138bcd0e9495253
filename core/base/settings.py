"""Settings of the whole installation, from the environment. Keys live only here, never in the database."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from core.base.errors import InvalidError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VETLOOP_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("vetloop", appauthor=False))
    database_url: SecretStr | None = None
    chroma_url: HttpUrl | None = None
    model_api_key: SecretStr | None = None
    embedding_api_key: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    @field_validator("home")
    @classmethod
    def _in_full(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        with suppress(ArgumentError, ValueError):
            if url is None or make_url(url.get_secret_value()).drivername.startswith("postgres"):
                return url
        raise ValueError("give postgresql://USER:PASSWORD@HOST:5432/DATABASE, or leave it unset for SQLite")


def read_settings() -> Settings:
    """Read the settings from the environment. An error names the variable, and never its value."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [
            f"VETLOOP_{str(fault['loc'][0]).upper()}: {fault['msg'].removeprefix('Value error, ')}."
            for fault in error.errors()
        ]
        raise InvalidError(" ".join(faults)) from None
