"""What an operator can set, by flag or by a `SHAPEGATE_*` variable. A flag wins."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..guards import InputError

PREFIX = "SHAPEGATE_"


def _split(value: Any) -> Any:
    """A variable holds a list as lines, or on one line with commas."""
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split("\n" if "\n" in value else ",") if item.strip()]


def _trimmed(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()  # a secret made from a file often ends in a newline
    if not text or not text.isascii():
        raise ValueError("a token must be ASCII and not empty")
    return SecretStr(text)


def _host_names(entries: list[str]) -> list[str]:
    """People paste whole URLs. Only the name counts."""
    names = [
        (urlsplit(entry if "://" in entry else f"//{entry}").hostname or "").removesuffix(".") for entry in entries
    ]
    if not all(re.fullmatch(r"\*|(\*\.)?[a-z0-9_.:-]+", name) for name in names):
        raise ValueError("give one name in ASCII each time, such as models.example.com or *.example.com, or * for all")
    return names


Repeated = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Token = Annotated[SecretStr, AfterValidator(_trimmed)]


class ServerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, allow_inf_nan=False)

    host: str = Field(default="127.0.0.1", min_length=1)
    allow_host: Annotated[Repeated, AfterValidator(_host_names)] = Field(default_factory=list)
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    database: SecretStr | None = None
    max_body_mb: float = Field(default=64, gt=0)
    buffer_mb: float = Field(default=256, gt=0)
    body_seconds: float = Field(default=60, gt=0)
    shutdown_seconds: int = Field(default=25, ge=0)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """A flag that is None or an empty list was not given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value not in (None, (), [])})
        except ValidationError as error:
            first = error.errors()[0]
            name, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
            raise InputError(f"--{name.replace('_', '-')} or {PREFIX}{name.upper()}: {problem}") from None

    def as_environment(self) -> dict[str, str]:
        """The variables from which another process reads the same settings."""
        variables = {}
        for name in self.model_fields_set:
            value = getattr(self, name)
            if isinstance(value, list):
                value = "".join(f"{item}\n" for item in value)
            variables[PREFIX + name.upper()] = value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        return variables


class ServiceSettings(ServerSettings):
    jobs: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)
    queue: int = Field(default=16, ge=0)
    max_model_mb: float = Field(default=4096, gt=0)
    job_seconds: float = Field(default=60, gt=0)
    job_memory_mb: int = Field(default=2048, ge=1)
    write_token: Token | None = None
    read_token: Token | None = None
    allow_open: bool = False

    @property
    def database_location(self) -> str:
        if self.database is None:
            return str(user_data_path("shapegate", appauthor=False) / "contracts.db")
        return self.database.get_secret_value()


class GateSettings(ServerSettings):
    port: int = Field(default=8080, ge=0, le=65535)
    upstream: str = Field(default="", validate_default=True)
    grpc_upstream: str | None = None
    grpc_port: int | None = Field(default=None, ge=1, le=65535)
    models: Path | None = None
    cache: Path = Field(default_factory=lambda: user_cache_path("shapegate", appauthor=False) / "contracts")
    contract: Repeated = Field(default_factory=list)
    shadow: bool = False
    allow_unknown: bool = False
    allow_shared_memory: bool = False
    pass_path: Repeated = Field(default_factory=list)
    upstream_seconds: float = Field(default=60, gt=0)
    max_requests: int = Field(default=256, ge=1)

    @field_validator("upstream")
    @classmethod
    def _check_upstream(cls, text: str) -> str:
        url = urlsplit(text if "://" in text else f"http://{text}")  # Triton's clients leave the scheme out
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.query or url.username:
            raise ValueError("give the model server's URL, such as http://127.0.0.1:8000, without a user or a query")
        return url.geturl()

    @field_validator("grpc_upstream")
    @classmethod
    def _check_grpc_upstream(cls, text: str | None) -> str | None:
        url = urlsplit(text if text is None or "://" in text else f"grpc://{text}")
        if text is not None and (
            url.scheme not in ("grpc", "grpcs", "http", "https") or not (url.hostname and url.port)
        ):
            raise ValueError(
                "give the model server's gRPC address, such as 127.0.0.1:8001, or grpcs://HOST:PORT for TLS"
            )
        return text and str(url.geturl())

    @field_validator("models")
    @classmethod
    def _check_models(cls, folder: Path | None) -> Path | None:
        if folder is not None and not folder.is_dir():
            raise ValueError(f"{folder} is no folder")
        if folder is not None and (folder / "config.pbtxt").is_file():
            raise ValueError(f"{folder} is one model; give the repository, which is the folder around it")
        return folder
