"""What a ranker that learns as it goes is asked, and what it hears back. Neither holds any of the truth."""

from dataclasses import dataclass

from simclick.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Requests:
    """Some sessions that wait for a page, in order of arrival. Every array is [requests], and read-only.

    Example:
        >>> env = simclick.Environment({"traffic": {"sessions_per_day": 24, "arrivals": "regular"}})
        >>> env.requests(3).time.round().tolist()
        [1800.0, 5400.0, 9000.0]
    """

    query: Ints
    """Index into ``catalog.queries``."""
    user: Ints
    """The returning user's number from 0, or -1 where users do not return."""
    segment: Ints
    """Index into ``log.segments``."""
    time: Floats
    """Seconds since the start."""

    def __len__(self) -> int:
        return len(self.query)


@dataclass(frozen=True, eq=False)
class Feedback:
    """What users did with their pages. Every array is [requests, slots], and read-only.

    Example:
        >>> world = {"type": "explicit", "queries": {"boots": {"a": 0, "b": 1, "c": 1}}}
        >>> env = simclick.Environment({"world": world, "behaviour": "cascade", "page": {"size": 3}})
        >>> requests = env.requests(1)
        >>> env.show(requests, env.rank(requests, env.catalog.incumbent)).click.tolist()
        [[False, True, False]]
    """

    requests: Requests
    pairs: Ints
    """What was shown, after any policy: -1 where a page is short, or its segment's pages are."""
    click: Bools
    satisfied: Bools
    """Clicks that met the user's need, as a purchase or a long dwell would show."""
