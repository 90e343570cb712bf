"""Writing files so that a reader never finds half of one, and keeping users' text as text."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from simclick.errors import InputError, SimclickError

PARTIAL = ".partial"
_FORMULA = r"'*[=+\-@\t\r]"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes ``path`` only if the block completes."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SimclickError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def to_csv(table: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe in front."""
    return table.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA})", "'$1")).write_csv()


def from_csv(path: Path, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The inverse of ``to_csv``."""
    table = pl.read_csv(path.read_bytes(), schema=schema)
    return table.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "$1"))


def safe_name(name: str) -> str:
    """A file name for any text. Different texts give different names, even where case is ignored."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_-")[:40]
    return f"{readable}~{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}".lstrip("~")


def fingerprint(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
