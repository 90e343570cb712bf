"""Writing files whole, one writer at a time and never over a user's own; and keeping users' text as text."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from simclick.errors import InputError, SimclickError

UNFINISHED = re.compile(r"\.(?P<name>.+)\.\d+\.partial")
"""The name that `atomic` gives a file while writing it."""
_FORMULA = r"'*[=+\-@\t\r]"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes ``path`` only if the block completes."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        except pl.exceptions.PolarsError:
            # polars reports a full disk as malformed Parquet. Writing more brings out the system's own error.
            with partial.open("ab") as file:
                file.write(os.urandom(1 << 20))
            raise
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SimclickError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def locked(target: Path, lock_file: Path) -> Iterator[None]:
    """Be the only writer of ``target``, or refuse at once. The system frees the lock if the process dies.

    Afterwards the lock's file is removed, and so are the folders made for it if nothing was written there.
    """
    made = [folder for folder in lock_file.parents if not folder.exists()]
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(lock_file)).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{target}: another simclick command is writing there; wait, or use another --out") from None
    except OSError as error:
        raise InputError(f"{target}: cannot hold results: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Before the release, or it could be the next holder's file. Windows refuses.
            lock_file.unlink()
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


@contextmanager
def replacing(files: Sequence[Path], kind: str, overwrite: bool, inputs: Iterable[object] = ()) -> Iterator[None]:
    """Guard a block that writes ``files`` outside a results folder, for the command ``kind``.

    A file that exists is refused unless ``overwrite``, and even then unless it is byte for byte what this command
    wrote. The proof is a fingerprint, kept beside it in ``.NAME.simclick``.
    """
    refuse_inputs(files, inputs)
    records = {file: file.parent / f".{file.name}.simclick" for file in files}
    with ExitStack() as locks:
        for file, record in records.items():
            if file.is_symlink() or (file.exists() and not file.is_file()):
                raise InputError(f"{file}: this is no ordinary file; choose another --out")
            locks.enter_context(locked(file, record.with_name(f"{record.name}.lock")))
            if not file.exists():
                continue
            writer, _, written = (record.read_text("ascii", "replace") if record.is_file() else "").partition(" ")
            if not writer:
                raise not_ours(file)
            if writer != kind:
                raise InputError(f"{file}: holds the results of another command; choose another --out")
            if written.strip() != fingerprint(file):
                raise edited(file)
            if not overwrite:
                raise InputError(f"{file}: already exists; choose another --out, or add --overwrite")
        yield
        for file, record in records.items():
            write_text(record, f"{kind} {fingerprint(file)}\n")


def refuse_inputs(files: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse to write what the command reads, under any name. Inputs that are no paths, such as frames, are skipped."""
    read = [each for each in inputs if isinstance(each, str | Path) and Path(each).is_file()]
    for file in files:
        if file.exists() and any(map(file.samefile, read)):
            raise InputError(f"{file}: this is an input; choose another --out")


def not_ours(file: Path) -> InputError:
    return InputError(f"{file}: simclick did not write this file, and will not replace it; move it away")


def edited(file: Path) -> InputError:
    return InputError(f"{file}: it has changed since simclick wrote it, so it will not be replaced; move it away")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def to_csv(table: pl.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe in front."""
    return table.with_columns(pl.col(pl.String).str.replace(f"^({_FORMULA})", "'$1")).write_csv()


def from_csv(path: Path, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The inverse of ``to_csv``."""
    table = pl.read_csv(path.read_bytes(), schema=schema)
    return table.with_columns(without_guard(pl.col(pl.String)))


def without_guard(text: pl.Expr) -> pl.Expr:
    """Text as it was before ``to_csv`` put an apostrophe in front."""
    return text.str.replace(f"^'({_FORMULA})", "$1")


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
