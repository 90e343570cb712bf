"""The results folder: its manifest, and the rules that keep earlier results safe.

A command holds the folder's lock, and lists each file in the manifest's ``files`` before writing it. When it lets go,
it records their ``checksums``. Only a listed file that has not changed since is ever replaced or removed.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal

from simclick.core import files
from simclick.errors import InputError, SimclickError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_LOCK = ".simclick.lock"

Manifest = dict[str, Any]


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
    if not isinstance(manifest.get("files"), list) or not isinstance(manifest.setdefault("checksums", {}), dict):
        raise InputError(f"{path}: it has lost its list of files; restore it, or write the results to another folder")
    return {"kind": "run" if "scenario" in manifest else "lessons"} | manifest  # At first these two did not say.


def _write_manifest(folder: Path, manifest: Mapping[str, Any]) -> None:
    stamped = {"written_by": "simclick", "format_version": FORMAT_VERSION, **manifest}
    files.write_text(folder / MANIFEST, json.dumps(stamped, indent=1) + "\n")


def update(folder: Path, changes: Mapping[str, Any]) -> None:
    """Change the manifest, all but its account of the folder's files."""
    manifest = read_manifest(folder)
    _write_manifest(folder, {**manifest, **changes, "files": manifest["files"], "checksums": manifest["checksums"]})


@contextmanager
def held(folder: Path) -> Iterator[Path]:
    """Be the only command that writes in ``folder``. At the end, record the checksums of what it wrote."""

    def manifest() -> bytes | None:
        return (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else None

    with files.locked(folder, folder / _LOCK):
        before = manifest()
        try:
            yield folder
        finally:
            if manifest() != before:
                with suppress(SimclickError):  # On a full disk, the first error is the one to report.
                    record_checksums(folder)


@contextmanager
def writing(
    out: Path | str | Literal[True], kind: str, overwrite: bool, inputs: Iterable[object] = (), name: str = ""
) -> Iterator[Path]:
    """Hold the folder ``out``, or for True a new one called after ``name``, for the results of the command ``kind``.

    A folder in use is refused unless ``overwrite``, and even then if it holds another command's results, an edited
    file or one of the ``inputs``. Nothing is removed until `start`, so bad input costs no earlier results.
    """
    with _new_folder(name or kind) if out is True else nullcontext(Path(out)) as folder, held(folder):
        if is_used(folder):
            if not (folder / MANIFEST).exists():
                raise InputError(f"{folder}: not empty, and simclick did not write it; choose another --out")
            manifest = read_manifest(folder)
            if manifest["kind"] != kind:
                raise InputError(f"{folder}: holds the results of another command; choose another --out")
            if not overwrite:
                raise InputError(f"{folder}: already holds results; choose another --out, or add --overwrite")
            files.refuse_inputs((folder / name for name in manifest["files"]), inputs)
            refuse_others_files(folder, manifest["files"], manifest)
        yield folder


def start(folder: Path, manifest: Mapping[str, Any], names: Collection[str] = ()) -> None:
    """Remove the earlier results from a folder that the caller is `writing`, and `claim` the ``names`` for new ones."""
    unfinished: Manifest = {"finished": False, "tables": {}}
    if is_used(folder):
        earlier = read_manifest(folder)
        refuse_others_files(folder, {*earlier["files"], *names}, earlier)
        update(folder, unfinished)
        for name in earlier["files"]:
            if (file := folder / name).parent.resolve().is_relative_to(folder.resolve()) and not file.is_dir():
                file.unlink(missing_ok=True)
        remove_partial_files(folder, earlier["files"])
    _write_manifest(folder, {**manifest, **unfinished, "files": sorted(names), "checksums": {}})


def claim(folder: Path, names: Collection[str]) -> None:
    """List files as simclick's own before writing them, unless that would replace another's."""
    manifest = read_manifest(folder)
    refuse_others_files(folder, names, manifest)
    for name in names:
        manifest["checksums"].pop(name, None)
    _write_manifest(folder, manifest | {"files": sorted({*manifest["files"], *names})})


def refuse_others_files(folder: Path, names: Iterable[str], manifest: Manifest) -> None:
    """Refuse any of these files that exists and is not as simclick left it.

    A listed file has no checksum if its writer was killed, or was simclick 0.1. Then the list must do.
    """
    listed, checksums = set(manifest["files"]), manifest["checksums"]
    for name in sorted(names):
        if name not in listed and os.path.lexists(folder / name):
            raise files.not_ours(folder / name)
        if name in checksums and (folder / name).exists() and files.fingerprint(folder / name) != checksums[name]:
            raise files.edited(folder / name)


def record_checksums(folder: Path) -> Manifest:
    """Vouch for the claimed files, and give up the claim on those that were never written."""
    manifest = read_manifest(folder)
    written = [name for name in manifest["files"] if (folder / name).is_file()]
    checksums = {name: manifest["checksums"].get(name) or files.fingerprint(folder / name) for name in written}
    _write_manifest(folder, manifest := manifest | {"files": written, "checksums": checksums})
    return manifest


@contextmanager
def _new_folder(name: str) -> Iterator[Path]:
    """A folder under ``results/`` that nothing has used. It is removed again if nothing is written there."""
    first = not Path("results").exists()
    readable = re.sub(r"~\w+$", "", files.safe_name(name))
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
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()
            if first:
                folder.parent.rmdir()


def is_used(folder: Path) -> bool:
    return any(file.name != _LOCK and not files.UNFINISHED.fullmatch(file.name) for file in folder.glob("*"))


def remove_partial_files(folder: Path, names: Iterable[str]) -> None:
    """Clear away what a killed process had written of these files, or of the manifest."""
    own = {folder / name for name in (*names, MANIFEST)}
    for file in [*folder.glob(".*"), *folder.glob("*/.*")]:
        if (partial := files.UNFINISHED.fullmatch(file.name)) and file.parent / partial["name"] in own:
            file.unlink(missing_ok=True)
