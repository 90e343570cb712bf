"""Fingerprints of the code that plug-ins run, so that ``--resume`` never mixes two versions of it."""

import dis
import functools
import hashlib
import inspect
import marshal
import site
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from simclick.core.files import fingerprint
from simclick.core.settings import walk
from simclick.plugins import Plugin

_COVERED = {"simclick", *sys.stdlib_module_names}
_INSTALLED = [Path(folder).resolve() for folder in (*site.getsitepackages(), site.getusersitepackages())]


def code_fingerprints(plugins: Iterable[Plugin]) -> dict[str, str]:
    """For all the code, other than simclick's and Python's, that the plug-ins or their settings' values reach.

    A module of the user's is taken whole, and its imports are followed, even those inside functions. An installed
    package is taken whole, and its imports are not followed. Code typed into a notebook is taken function by function.
    """
    found = _Reached()
    for part in dict.fromkeys(v if isinstance(v, type | FunctionType) else type(v) for _, v in walk(tuple(plugins))):
        found.add(part)
    return {name: " ".join(sorted(digests)) for name, digests in sorted(found.digests.items())}


class _Reached:
    def __init__(self) -> None:
        self.digests: dict[str, set[str]] = defaultdict(set)
        """By name, not by path, so that a project can be moved."""
        self._met: set[object] = set()

    def add(self, part: object) -> None:
        """A module, class or function, and all that it reaches."""
        if not isinstance(part, ModuleType | type | FunctionType) or part in self._met:
            return
        self._met.add(part)
        name = part.__name__ if isinstance(part, ModuleType) else str(part.__module__)
        if name.partition(".")[0] in _COVERED:
            return
        module = part if isinstance(part, ModuleType) else sys.modules.get(name)
        if (file := Path(getattr(module, "__file__", None) or "")).is_file():
            if self._add_file(name, file):
                for value in list(vars(module).values()):  # Finds what was imported by a computed name, or by path.
                    self.add(value)
        elif isinstance(part, type):
            for member in (*part.__bases__, *vars(part).values()):
                self.add(getattr(member, "__func__", None) or getattr(member, "fget", member))
        elif isinstance(part, FunctionType):
            self._add_function(part)

    def _add_function(self, function: FunctionType) -> None:
        used, steps = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()], []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                used.append(cell.cell_contents)
        for code in _nested(function.__code__):
            used += [function.__globals__.get(name) for name in code.co_names]
            steps.append((code.co_code, code.co_names, [v for v in code.co_consts if not isinstance(v, CodeType)]))
        plain = repr([value for value in used if isinstance(value, int | float | str)])
        self.digests[function.__qualname__].add(_digest(marshal.dumps((steps, plain), 2)))
        for value in used:
            self.add(inspect.getattr_static(value, "__wrapped__", None))  # As under functools.cache.
            self.add(value)
        self._add_imports(function.__code__, "", Path())

    def _add_file(self, name: str, file: Path) -> bool:
        """Returns whether it is the user's own."""
        file = file.resolve()
        if root := next((root for root in _INSTALLED if file.is_relative_to(root)), None):
            top = file.relative_to(root).parts[0]
            self.digests[top].add(_installed(root / top))
            return False
        if file not in self._met:
            self._met.add(file)
            self.digests[file.parent.name if file.stem == "__init__" else file.name].add(fingerprint(file))
            with suppress(SyntaxError, ValueError):  # Such as a compiled module.
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                self._add_imports(compile(file.read_bytes(), file, "exec", dont_inherit=True), package, file.parent)
        return True

    def _add_imports(self, code: CodeType, package: str, beside: Path) -> None:
        for imported in _imports(code):
            with suppress(ImportError, ValueError):
                for name, file in _sources(resolve_name(imported, package), beside):
                    self._add_file(name, file)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _nested(value)


def _imports(outer: CodeType) -> Iterator[str]:
    """Each name that may be a module which the code imports."""
    for code in _nested(outer):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                for member in members.argval or [""]:
                    yield "." * level.argval + ".".join(filter(None, [step.argval, member]))
        if {"import_module", "__import__"} & set(code.co_names):
            yield from (value for value in code.co_consts if isinstance(value, str))


def _sources(name: str, beside: Path) -> Iterator[tuple[str, Path]]:
    """The files that importing ``name`` would run, found without running them."""
    top, *below = name.split(".")
    spec = None if top in _COVERED else find_spec(top) or PathFinder.find_spec(top, [str(beside)])
    while spec:
        if spec.has_location and Path(str(spec.origin)).is_file():
            yield spec.name, Path(str(spec.origin))
        if not (below and spec.submodule_search_locations):
            return
        spec = PathFinder.find_spec(f"{spec.name}.{below.pop(0)}", spec.submodule_search_locations)


@functools.cache
def _installed(package: Path) -> str:
    """Of its Python source, since a package of one's own is often installed again under the same version."""
    sources = sorted(package.rglob("*.py")) if package.is_dir() else [package]
    return _digest("".join(map(fingerprint, sources)).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
