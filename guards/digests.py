"""The digest by which a contract names its source."""

import hashlib
import os
from typing import Self


class Abridged(bytes):
    """The part of a file that matters, such as a model without its weights. It stands for the whole file."""

    digest: str

    @classmethod
    def of(cls, content: bytes, digest: str) -> Self:
        abridged = cls(content)
        abridged.digest = digest
        return abridged


def digest_of(source: bytes | os.PathLike[str]) -> str:
    if isinstance(source, Abridged):
        return source.digest
    if isinstance(source, bytes):
        return f"sha256:{hashlib.sha256(source).hexdigest()}"
    with open(source, "rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
