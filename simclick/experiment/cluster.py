"""The workers of a Dask scheduler, as an executor that says when they are gone."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar, cast

from simclick.errors import InputError, SimclickError

Result = TypeVar("Result")

_CLIENT_LOG = logging.getLogger("distributed.client")
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_ANSWER = 120
"""A scheduler that is busy with large worlds can be slow."""


class Cluster(Executor):
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask; install it with: pip install "distributed>=2024.1"') from None
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._address, self._told = address, False
        _CLIENT_LOG.addFilter(_is_no_error)

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return cast(Future[Result], self._executor.submit(fn, *args, **kwargs))

    def check(self) -> None:
        """Stop if the scheduler is lost. With no workers, say so and go on waiting, as they may be in a queue."""
        try:
            if self._client.status != "running":
                raise ConnectionError
            workers = self._client.nthreads(callback_timeout=_SECONDS_TO_ANSWER)
        except OSError:
            raise SimclickError(f"lost the Dask scheduler at {self._address}") from None
        if not workers and not self._told:
            logging.getLogger("simclick").warning(
                f"The Dask scheduler has no workers. Waiting for one (dask worker {self._address}); Ctrl-C stops."
            )
        self._told = not workers

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()
        _CLIENT_LOG.removeFilter(_is_no_error)


def _is_no_error(record: logging.LogRecord) -> bool:
    """Dask logs a traceback for each try to reconnect, where `Cluster.check` says it in a line."""
    return record.levelno < logging.ERROR
