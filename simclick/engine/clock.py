"""The clock: SimPy time in whole ticks, so that nothing ever ties or rounds."""

from collections.abc import Generator
from enum import IntEnum

import simpy

Process = Generator[simpy.Event, None, None]

END_OF_TIME = 2**60
"""In microseconds. No session arrives or ends so late."""


class Phase(IntEnum):
    """The order of things within one microsecond. Each has a tick of its own."""

    MEASURE = 0
    EVENT = 1
    TRAIN = 2
    DEPLOY = 3
    USER = 4


TICKS_PER_MICROSECOND = len(Phase)


def tick(microsecond: int, phase: Phase) -> int:
    return microsecond * TICKS_PER_MICROSECOND + phase
