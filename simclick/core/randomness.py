"""Addressed randomness: a draw is a hash of what it is for, never the next number of a stream.

So the order in which sessions are served, the batch size and the worker count change nothing,
and every arm meets the same users.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from simclick.core.arrays import Bools, Floats, Ints

Label: TypeAlias = str | int


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


@lru_cache(maxsize=65_536)
def _address(*labels: Label) -> int:
    return _digest("".join(f"{len(str(label))}:{label}" for label in labels))


def name_keys(names: Iterable[str]) -> Ints:
    """An id for each name, so that a draw follows the name and not its place in a file."""
    return np.array([_digest(name) for name in names], np.uint64)


@dataclass(frozen=True, eq=False)
class Draws:
    """The random numbers of some entities (sessions, say): one for each entity and purpose."""

    low: NDArray[np.uint32]
    high: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.low)

    def take(self, which: Ints | Bools | slice) -> "Draws":
        return Draws(self.low[which], self.high[which])

    def fan_out(self, which: Ints, ids: Ints) -> "Draws":
        """Draws for the combination of entity ``which[i]`` and ``ids[i]``: a session's candidates, say."""
        parent = (self.high[which].astype(np.uint64) << np.uint64(32)) | self.low[which]
        return _draws(ids, parent)

    def uniform(self, *purpose: Label) -> Floats:
        """A number strictly between 0 and 1 for each entity."""
        # A multiply-xorshift hash in 32 bits, which vectorises several times better than 64.
        bits = self.low + np.uint32(_address(*purpose) & 0xFFFFFFFF)
        bits ^= bits >> 16
        bits *= np.uint32(0x7FEB352D)
        bits ^= self.high
        bits ^= bits >> 15
        bits *= np.uint32(0x846CA68B)
        bits ^= bits >> 16
        value = bits.view(np.int32).astype(float)
        value += 2.0**31 + 0.5
        value *= 2.0**-32
        return value

    def below(self, limit: Ints | int, *purpose: Label) -> Ints:
        """A whole number from 0 to ``limit - 1`` for each entity."""
        return (self.uniform(*purpose) * limit).astype(np.intp)

    def normal(self, *purpose: Label) -> Floats:
        radius = np.sqrt(-2 * np.log(self.uniform(*purpose, "radius")))
        value: Floats = radius * np.cos(2 * np.pi * self.uniform(*purpose, "angle"))
        return value


def _draws(ids: Ints, key: NDArray[np.uint64] | np.uint64) -> Draws:
    bits = ids.astype(np.uint64)  # SplitMix64, at position `id` of the stream `key`.
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits += key
    bits ^= bits >> np.uint64(30)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return Draws(bits.astype(np.uint32), (bits >> np.uint64(32)).astype(np.uint32))


@dataclass(frozen=True)
class RandomKey:
    """A source of randomness, named by the path that leads to it from the seed.

    The same labels always give the same numbers, and different labels give independent ones. So adding a draw
    changes no other.

    Example:
        >>> key = simclick.RandomKey(7)
        >>> key.rng("quality").random() == key.rng("quality").random() != key.rng("fit").random()
        True
    """

    key: int

    def child(self, *labels: Label) -> "RandomKey":
        """An independent key, for the part of a job that the labels name."""
        return RandomKey(_address(self.key, *labels))

    def rng(self, *labels: Label) -> np.random.Generator:
        """An ordinary generator, for a job that is done in one piece."""
        return np.random.default_rng(self.child(*labels).key)

    def each(self, ids: Ints) -> Draws:
        """Random numbers for each of [entities] ``ids``, which do not depend on the other ids or their order."""
        return _draws(ids, np.uint64(self.child("each").key))
