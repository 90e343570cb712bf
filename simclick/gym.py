"""A scenario as a Gymnasium environment. It needs the extra `gym`: pip install 'simclick[gym]'."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from simclick.environment import Environment
from simclick.errors import InputError
from simclick.scenario import Overrides, Source, load_scenario

Observation = dict[str, Any]


class SearchEnv(gymnasium.Env[Observation, ArrayLike]):
    """A step is one session: the agent scores its candidates, the best make the page, and the reward is its clicks.

    An episode lasts as long as a run of the scenario, and is then truncated. Every episode has the world of
    replicate 1, and users of its own. ``env`` is the Environment behind it, with ``measure`` and ``log``.

    An observation has the ``query``, ``segment`` and ``user`` (0 where users do not return), and for each candidate,
    in the incumbent's order, its ``pair``, a ``mask`` that is 0 for padding, and any ``features``. An action is a
    score for each candidate. Only their order matters, and ties keep the incumbent's. ``info`` has the ``pairs``
    that were shown and each one's ``click``.

    Args:
        scenario: A path, a bundled name, a mapping or a Scenario.
        overrides: Dotted keys with the values to set.

    Example:
        >>> import gymnasium
        >>> env = gymnasium.make("simclick.gym:simclick/Search-v0", scenario="pbm")
        >>> observation, info = env.reset(seed=1)
        >>> observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
        >>> reward == int(info["click"].sum())
        True
    """

    def __init__(self, scenario: Source, overrides: Overrides = ()) -> None:
        self.env = Environment(load_scenario(scenario, overrides).model_copy(update={"vary_world": False}))
        catalog, log = self.env.catalog, self.env.log
        self._width = max(self.env.slots, int(np.bincount(catalog.query).max()))
        parts: dict[str, spaces.Space[Any]] = {
            "query": spaces.Discrete(len(catalog.queries)),
            "segment": spaces.Discrete(len(log.segments)),
            "user": spaces.Discrete(max(log.users, 1)),
            "pair": spaces.Box(-1, catalog.pairs - 1, (self._width,), np.int64),
            "mask": spaces.MultiBinary(self._width),
        }
        if catalog.features is not None:
            largest = float(np.finfo(np.float32).max)
            parts["features"] = spaces.Box(-largest, largest, (self._width, catalog.features.shape[1]))
        self.observation_space, self.action_space = spaces.Dict(parts), spaces.Box(-1, 1, (self._width,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.env.reset(int(self.np_random.integers(1, 2**62)))
        return self._observe(), {}

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        scores = np.asarray(action, float)
        if scores.shape != (self._width,) or np.isnan(scores).any():
            raise InputError(f"an action must be {self._width} scores, one for each candidate, and none of them NaN")
        page = self._pairs[np.lexsort((-scores, self._pairs < 0))[: self.env.slots]]
        feedback = self.env.show(self._request, page[None])
        observation, info = self._observe(), {"pairs": feedback.pairs[0].copy(), "click": feedback.click[0].copy()}
        over = bool(self._request.time[0] >= self.env.scenario.loop.horizon.total_seconds())
        return observation, float(feedback.click.sum()), False, over, info

    def _observe(self) -> Observation:
        request = self._request = self.env.requests(1)
        (offered,), features = self.env.candidates(request), self.env.catalog.features
        self._pairs = pairs = np.append(offered, np.full(self._width - len(offered), -1))
        who = {"query": request.query[0], "segment": request.segment[0], "user": np.maximum(request.user[0], 0)}
        observation = who | {"pair": pairs.copy(), "mask": (pairs >= 0).astype(np.int8)}
        if features is not None:
            observation["features"] = np.where(pairs[:, None] >= 0, features[pairs], 0).astype(np.float32)
        return observation


gymnasium.register("simclick/Search-v0", entry_point="simclick.gym:SearchEnv")
