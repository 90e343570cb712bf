"""The registry through which a scenario names worlds, behaviours, rankers, policies, estimators, events."""

import functools
import hashlib
import importlib
import inspect
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, TypeVar

import cloudpickle
from pydantic import model_validator
from pydantic_core import core_schema

from simclick.core.settings import Settings, fault, walk
from simclick.errors import InputError, PluginError, blaming, suggest

_PACKAGES = ("estimators", "rankers", "policies", "evaluation", "world", "scoring.metrics")
_registry: dict[str, dict[str, "type[Plugin]"]] = defaultdict(dict)


class Plugin(Settings):
    """A part that a scenario names by ``type``: its keys, its help text and its conduct in one class."""

    kind: ClassVar[str]
    type: str = ""

    @model_validator(mode="before")
    @classmethod
    def _named_after_class(cls, value: Any) -> Any:
        unnamed = isinstance(value, Mapping) and not cls.model_fields["type"].default
        return {"type": cls.__name__, **value} if unnamed else value

    @property
    def built_in(self) -> bool:
        return self.__class__.__module__.startswith("simclick.")

    def files(self) -> list[Path]:
        """The files that it reads, whose fingerprints go into the manifest."""
        return [value for _, value in walk(self) if isinstance(value, Path)]


AnyPlugin = TypeVar("AnyPlugin", bound=Plugin)


def register(plugin: type[AnyPlugin]) -> type[AnyPlugin]:
    """Class decorator: let scenarios name this class by the default of its ``type`` field.

    Args:
        plugin: A subclass of `Ranker`, `Estimator` or another base, with all of its abstract methods.

    Returns:
        The same class.

    Example:
        >>> @simclick.register
        ... class Reversed(simclick.Ranker):
        ...     type: str = "reversed"
        ...
        ...     def fit(self, log, catalog):
        ...         return -catalog.incumbent
        >>> simclick.load_scenario({"arms": {"mine": "reversed"}}).arms["mine"].ranker.type
        'reversed'
    """
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise PluginError(f"cannot register {plugin!r}: derive it from Ranker, Estimator or another base")
    name = plugin.model_fields["type"].default
    if not isinstance(name, str) or not name:
        raise PluginError(f'{plugin.__name__} needs a name: add a line such as `type: str = "my_name"`')
    if inspect.isabstract(plugin):
        missing = ", ".join(sorted(plugin.__abstractmethods__))
        raise PluginError(f'{plugin.kind} "{name}" must define: {missing}')
    if not plugin.__module__.startswith("simclick."):
        _import_built_ins()
    taken = _registry[plugin.kind].get(name)
    # The same class may be defined again, as when a notebook's cell is run twice.
    if taken and (taken.__module__, taken.__qualname__) != (plugin.__module__, plugin.__qualname__):
        raise PluginError(f'the {plugin.kind} name "{name}" is taken by {taken.__module__}.{taken.__name__}')
    _registry[plugin.kind][name] = plugin
    return plugin


@functools.cache
def _import_built_ins() -> None:
    for package in (importlib.import_module(f"simclick.{name}") for name in _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


@functools.cache
def _import_installed() -> None:
    for entry in entry_points(group="simclick.plugins"):
        with blaming(f'the installed plug-in "{entry.name}"'):
            entry.load()


def registered(kind: str) -> dict[str, type[Plugin]]:
    """Every type of one kind, by name."""
    _import_built_ins()
    _import_installed()
    return dict(sorted(_registry[kind].items()))


def load_plugins(paths: Iterable[Path | str] | Path | str | None) -> None:
    """Run Python files, so that the classes they mark with ``@register`` can be named.

    Args:
        paths: A file or several, as given to ``--plugin``. Installed packages need no loading: they declare an
            entry point in the group ``simclick.plugins``.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("mine.py").write_text('''
        ... import simclick
        ... @simclick.register
        ... class Unchanged(simclick.Ranker):
        ...     type: str = "unchanged"
        ...     def fit(self, log, catalog): return catalog.incumbent
        ... ''')
        >>> simclick.load_plugins("mine.py")
        >>> simclick.load_scenario({"arms": {"mine": "unchanged"}}).arms["mine"].ranker.type
        'unchanged'
    """
    for path in [paths] if isinstance(paths, Path | str) else paths or ():
        _load(path)


def _load(path: Path | str) -> None:
    file = Path(path).resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read the plug-in: {error.strerror}") from None
    module = ModuleType(f"simclick_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    with blaming(f"the plug-in {path}"):
        exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    own = [v for v in vars(module).values() if isinstance(v, type) and v.__module__ == module.__name__]
    parts = [part for part in own if issubclass(part, Plugin)]
    if parts and not any(part in named.values() for part in parts for named in _registry.values()):
        raise PluginError(f"{path}: registers nothing; put @simclick.register above class {parts[-1].__name__}")
    cloudpickle.register_pickle_by_value(module)  # Workers then need neither the file nor the registry.


def blame(plugin: Plugin) -> AbstractContextManager[None]:
    """Name ``plugin`` in any error, including a ValueError about what it returned."""
    return blaming(f'{plugin.kind} "{plugin.type}"')


@dataclass(frozen=True)
class Named:
    """Annotation for a field that holds a plug-in: an instance, a name, or a mapping with ``type``.

    A discriminated union would be closed to plug-ins that are registered later.
    """

    kinds: tuple[str, ...]
    default: str | None = None
    """The type of a mapping that names none."""

    def resolve(self, value: object) -> Plugin:
        if isinstance(value, Plugin) and value.kind in self.kinds:
            return value
        wanted = self.kinds[0]
        if isinstance(value, str | type):
            value = {"type": value}
        if not isinstance(value, Mapping):
            raise ValueError(f'expected the name of a {wanted}, or a mapping with "type"')
        keys = dict(value)
        chosen = keys.pop("type", self.default)
        if isinstance(chosen, type) and issubclass(chosen, Plugin) and chosen.kind in self.kinds:
            return chosen.model_validate(keys)
        known = {name: plugin for kind in self.kinds for name, plugin in registered(kind).items()}
        if not isinstance(chosen, str):
            raise fault((), f'"type" must name the {wanted}; {suggest("", known)}')
        if found := known.get(chosen) or known.get(chosen.lower().replace("-", "_")):
            return found.model_validate(keys)
        hint = f"{suggest(chosen, known)} (a type of your own is loaded with --plugin FILE)"
        raise fault(("type",), f'unknown {wanted} "{chosen}"; {hint}')

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        def dump(plugin: Plugin, info: Any) -> dict[str, Any]:
            keys = plugin.model_dump(mode=info.mode, exclude_defaults=info.exclude_defaults)
            return {"type": plugin.type, **keys}

        serializer = core_schema.plain_serializer_function_ser_schema(dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(self.resolve, serialization=serializer)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"x-kinds": list(self.kinds)}
