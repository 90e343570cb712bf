"""The errors that simclick raises on purpose.

SimPy rebuilds an exception as ``type(e)(*e.args)``, so each class takes its message and nothing else.
"""

import difflib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class SimclickError(Exception):
    """A failure whose message is complete, so the command line prints no traceback."""


class InputError(SimclickError):
    """Bad input. The message gives the place (``file:line``), the cause and the way out.

    Example:
        >>> try:
        ...     simclick.check("pbm", overrides={"sede": 1})
        ... except simclick.InputError as error:
        ...     print(str(error).rpartition("; ")[2])
        did you mean "seed"?
    """


class PluginError(InputError):
    """A plug-in failed or broke its contract. The message names it."""


class UnsupportedError(SimclickError):
    """The log cannot support an estimate. A finding, not a failure: results show nulls and this reason.

    Raise it from an estimator, or from a ranker to keep the live ranking.

    Example:
        >>> class Patient(simclick.Ranker):
        ...     def fit(self, log, catalog):
        ...         if log.counts.clicks.sum() < 1000:
        ...             raise simclick.UnsupportedError("fewer than 1,000 clicks")
        ...         return log.by_pair(log.counts.clicks, catalog.pairs)
    """


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn any other error into a PluginError that names the culprit and its line."""
    try:
        yield
    except (SimclickError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = str(Path(__file__).parent)
        theirs = [f for f in frames if not f.filename.startswith((own, sys.prefix, sys.base_prefix, "<"))]
        place = f"{theirs[-1].filename}:{theirs[-1].lineno}: " if theirs else ""
        cause = f"it called sys.exit({error})" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
        raise PluginError(f"{place}{culprit} failed: {cause}") from error


@contextmanager
def no_exit() -> Iterator[None]:
    """simclick never exits from within a command, so an exit is a plug-in's, even where nothing is `blaming` one."""
    try:
        yield
    except SystemExit:
        with blaming("a plug-in"):
            raise


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest known word, or else all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(choices)}"
