"""Keeps pictures in a folder, each under its hash. On several machines, use an object store."""

import hashlib
import os
import tempfile
from pathlib import Path

from parley import Failure
from pydantic import BaseModel, Field

FOLDER = Path(os.getenv("PARLEY_PACKAGE_DATA", ".")).resolve() / "pictures"


class Picture(BaseModel):
    """A reference to a PNG file. Its hash binds the record to the exact bytes."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    path: str = Field(default="", description="where a person finds the file")


def save(png: bytes) -> Picture:
    digest = hashlib.sha256(png).hexdigest()
    FOLDER.mkdir(parents=True, exist_ok=True)
    # The file must be whole and on disk before the log refers to it.
    with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as partial:
        partial.write(png)
        partial.flush()
        os.fsync(partial.fileno())
    path = Path(partial.name).replace(FOLDER / f"{digest}.png")
    return Picture(sha256=digest, path=str(path))


def load(picture: Picture) -> bytes:
    # By the hash and never by the path, so that a caller cannot name another file.
    path = FOLDER / f"{picture.sha256}.png"
    if not path.exists():
        raise Failure(f"there is no picture {picture.sha256}")
    png = path.read_bytes()
    if hashlib.sha256(png).hexdigest() != picture.sha256:
        raise Failure(f"the picture {picture.sha256} has been changed")
    return png
