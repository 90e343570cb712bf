"""The results folder: its manifest, its tables, and the rules that keep earlier results safe."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from simclick.core.files import PARTIAL, atomic, from_csv, safe_name, to_csv, write_text
from simclick.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_FILES = {"estimates": "estimates.parquet", "limits": "limits.parquet", "timings": "timings.json"}
_UNFINISHED = re.compile(rf"\..+\.\d+{re.escape(PARTIAL)}")
"""The name that `atomic` gives a file while writing it."""
_TYPES = {str(kind): kind for kind in (pl.String(), pl.Int64(), pl.Float64(), pl.Boolean())}

Manifest = dict[str, Any]


def table_file(name: str) -> str:
    return _FILES.get(name, f"{name}.csv")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: not a results folder ({MANIFEST}: {error.strerror})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("written_by") != "simclick":
        raise InputError(f"{folder}: not a results folder (simclick did not write its {MANIFEST})")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {manifest.get('format_version')}, but this simclick reads "
            f"version {FORMAT_VERSION}; upgrade simclick"
        )
    if not isinstance(manifest.get("files"), list):
        raise InputError(f"{path}: it has lost its list of files; restore it, or write the results to another folder")
    return manifest


def write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    stamped = {"written_by": "simclick", "format_version": FORMAT_VERSION, **manifest}
    write_text(folder / MANIFEST, json.dumps(stamped, indent=1) + "\n")


def claim(folder: Path, files: Collection[str]) -> None:
    """Before writing files, list them in the manifest as simclick's own, so that ``--overwrite`` may remove them."""
    manifest = read_manifest(folder)
    _refuse_others_files(folder, files, manifest)
    write_manifest(folder, manifest | {"files": sorted({*manifest["files"], *files})})


def _refuse_others_files(folder: Path, files: Collection[str], manifest: Manifest) -> None:
    for name in sorted(set(files) - set(manifest["files"])):
        if os.path.lexists(folder / name):
            raise not_ours(folder / name)


def not_ours(file: Path) -> InputError:
    return InputError(f"{file}: simclick did not write this file, and will not replace it; move it away")


def new_folder(name: str) -> Path:
    """A folder under ``results/`` that nothing has used."""
    readable = re.sub(r"~\w+$", "", safe_name(name))
    stem = f"{readable}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        folder = Path("results", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.exists():
                raise InputError(f"cannot create {folder}: {error.strerror}; choose a folder with --out") from None
        else:
            break
    return folder


def is_used(folder: Path) -> bool:
    try:
        return folder.exists() and any(not _UNFINISHED.fullmatch(file.name) for file in folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot hold results: {error.strerror}") from None


def check_room(folder: Path, overwrite: bool, kind: str | None = None) -> None:
    """Refuse a folder that is in use, unless told to ``overwrite`` results there: of this ``kind``, if one is given."""
    if not is_used(folder):
        return
    if not (folder / MANIFEST).exists():
        raise InputError(f"{folder}: not empty, and simclick did not write it; choose another --out")
    manifest = read_manifest(folder)
    if not overwrite:
        raise InputError(f"{folder}: already holds results; choose another --out, or add --overwrite")
    if kind is not None and manifest.get("kind") != kind:
        raise InputError(f"{folder}: holds the results of another command; choose another --out")


def make_room(folder: Path, overwrite: bool, kind: str | None = None, files: Collection[str] = ()) -> None:
    """`check_room`, and then remove what simclick wrote there, and no more. ``files`` are about to be written."""
    check_room(folder, overwrite, kind)
    if not is_used(folder):
        return
    manifest = read_manifest(folder)
    _refuse_others_files(folder, files, manifest)
    write_manifest(folder, manifest | {"finished": False, "tables": {}})
    for name in manifest["files"]:
        if (file := folder / name).parent.resolve().is_relative_to(folder.resolve()) and not file.is_dir():
            file.unlink(missing_ok=True)
    remove_partial_files(folder)


def remove_partial_files(folder: Path) -> None:
    """Clear away what a killed process was writing."""
    for pattern in (f".*{PARTIAL}", f"*/.*{PARTIAL}"):
        for file in folder.glob(pattern):
            if _UNFINISHED.fullmatch(file.name):
                file.unlink(missing_ok=True)


def write_tables(folder: Path, tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, str]]:
    """Returns each table's column types, for the manifest: CSV alone would turn the name 007 into 7."""
    for name, table in tables.items():
        path = folder / table_file(name)
        if path.suffix == ".parquet":
            with atomic(path) as partial, partial.open("wb") as file:
                table.write_parquet(file)
        else:
            write_text(path, to_csv(table) if path.suffix == ".csv" else table.write_json())
    return {name: {column: str(kind) for column, kind in table.schema.items()} for name, table in tables.items()}


def read_tables(folder: Path, types: Mapping[str, Mapping[str, str]]) -> dict[str, pl.DataFrame]:
    tables = {}
    for name, columns in types.items():
        path, schema = folder / table_file(name), {column: _TYPES[kind] for column, kind in columns.items()}
        try:
            if path.suffix == ".parquet":
                tables[name] = pl.read_parquet(path.read_bytes(), columns=list(schema))
            elif path.suffix == ".csv":
                tables[name] = from_csv(path, schema)
            else:
                tables[name] = pl.read_json(path.read_bytes(), schema=schema)
        except (OSError, pl.exceptions.PolarsError) as error:
            cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
            raise InputError(f"{path}: cannot be read as simclick wrote it: {cause}") from None
    return tables


def refuse_to_replace(file: Path, overwrite: bool, inputs: Iterable[Path], is_ours: Callable[[Path], bool]) -> None:
    if not file.exists():
        return
    if not file.is_file() or any(each.exists() and file.samefile(each) for each in inputs):
        raise InputError(
            f"{file}: this is {'an input' if file.is_file() else 'no ordinary file'}; choose another --out"
        )
    if not overwrite:
        raise InputError(f"{file}: already exists; choose another --out, or add --overwrite")
    try:
        ours = is_ours(file)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; choose another --out") from None
    if not ours:
        raise not_ours(file)
