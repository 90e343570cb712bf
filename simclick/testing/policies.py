"""The contract of policies."""

import numpy as np

from simclick.core.arrays import Floats, Ints, distinct, frozen
from simclick.core.randomness import RandomKey
from simclick.errors import UnsupportedError
from simclick.plugins import registered
from simclick.policies.base import Layout, Policy
from simclick.ranking import Lists
from simclick.testing.common import require, resolve, same, trying

LENGTHS = np.array([7, 1, 3, 2, 4])
"""The lists on which a policy is tried. Their pairs are numbered in order."""
_LAYOUTS = {"on one page of 4": Layout(4, 4), "on two pages of 3": Layout(3, 6), "on one slot": Layout(1, 1)}
_SESSIONS = 4000
_STANDARD_ERRORS = 5
_APPROXIMATE = 0.05
"""How far a placement probability may be off where ``exact_placement`` is False."""


def check_policy(policy: object) -> None:
    """Hold a policy to its contract: it draws what its ``placement`` and its ``intervention`` say that it draws.

    Args:
        policy: A name, mapping, class or instance.

    Example:
        >>> from simclick.testing import check_policy
        >>> check_policy({"type": "swap", "depth": 3})
    """
    plugin: Policy = resolve("policy", policy)
    score = np.concatenate([np.linspace(0.6, 0.1, length) for length in LENGTHS])
    columns = np.arange(len(score)), score, np.full(len(score), 20.0), np.cumsum(LENGTHS) - LENGTHS, LENGTHS
    lists = Lists(*map(frozen, columns))
    for name, layout in _LAYOUTS.items():
        with trying(plugin, name):
            _check_layout(plugin, lists, layout)


def _check_layout(policy: Policy, lists: Lists, layout: Layout) -> None:
    row = np.tile(np.arange(len(lists)), _SESSIONS)
    draws = RandomKey(0).each(np.arange(len(row)))
    drawn = policy.serve(lists.take(row), layout, draws)
    again = policy.serve(lists.take(row), layout, draws)
    require(same(drawn, again), "the same draws gave other pages; take all randomness from `draws`")
    for some in (np.random.default_rng(0).permutation(len(row))[:500], np.flatnonzero(row == 2)):
        alone = policy.serve(lists.take(row[some]), layout, draws.take(some))
        require(same(drawn[some], alone), "a session's page depends on which other sessions are served with it")
    if policy.first_page_only:
        further = np.arange(layout.page_size, layout.depth)
        require((drawn[:, further] == further).all(), "it changes further pages; set `first_page_only` to False")
    placement = policy.checked_placement(lists, layout)
    slack = 0 if policy.exact_placement else _APPROXIMATE
    for index, length in enumerate(lists.length):
        pages, stated = drawn[row == index, :length], placement[lists.row == index, :length]
        observed = (pages[:, None, :] == np.arange(length)[:, None]).mean(axis=0)
        require(_agree(observed, stated, slack), f"on a list of {length}, `placement` is not what `draw` does")
        _check_whole_pages(policy, lists.take(np.array([index])), layout, pages[:, : layout.page_size])
    if known := registered("policy").get(policy.intervention):
        original = known.model_validate(
            {key: value for key, value in policy if key in set(known.model_fields) - {"type"}}
        )
        alike = isinstance(original, Policy) and same(placement, original.checked_placement(lists, layout))
        require(alike, f'it logs its pages as "{policy.intervention}", but does not draw them as that policy does')


def _check_whole_pages(policy: Policy, one_list: Lists, layout: Layout, pages: Ints) -> None:
    example, group = distinct(list(pages.T))
    try:
        stated = policy.prefix(one_list.take(np.zeros(len(example), int)), layout, pages[example])[:, -1]
    except UnsupportedError:
        return
    require(_agree(np.bincount(group) / len(pages), stated, 0), "`outcomes` or `shuffled` is not what `draw` does")


def _agree(observed: Floats, stated: Floats, slack: float) -> bool:
    chance = np.clip(stated, 0, 1)
    # The second term allows for the skew of rare events.
    margin = _STANDARD_ERRORS * (np.sqrt(chance * (1 - chance) / _SESSIONS) + (chance > 0) / _SESSIONS)
    return bool((np.abs(observed - stated) <= margin + slack + 1e-9).all())
