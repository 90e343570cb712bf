"""The errors that simclick raises on purpose.

SimPy rebuilds an exception as ``type(e)(*e.args)``, so each class takes its message and nothing else.
"""

import difflib
from collections.abc import Iterable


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


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest known word, or else all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(choices)}"
