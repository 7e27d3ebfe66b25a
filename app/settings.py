"""What an operator can set, by flag or by a `SHAPEGATE_*` variable. A flag wins."""

import os

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

MEGABYTE = 1 << 20


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHAPEGATE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    max_body_mb: float = Field(default=32, gt=0)
    jobs: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)
    queue: int = Field(default=16, ge=0)
    job_seconds: float = Field(default=60, gt=0)
    job_memory_mb: int = Field(default=2048, ge=1)
