"""Exact examination on uniformly shuffled pages, for users whose reading depends on the items above.

A reader's chance of being at a rank is linear in what each item above does to them. If every item acts as
a mixture of the same two extreme items, it can be replaced by a coin toss between those. A shuffled page
is then a draw without replacement from an urn with two colours, which a recursion sums over in polynomial
time. This holds for cascade, DCM, DBN, CCM and UBM, with or without a fold. Every term is positive.
"""

import numpy as np

from simclick.core.arrays import Floats
from simclick.errors import UnsupportedError
from simclick.world.law import ClickLaw

_TOLERANCE = 1e-12


def examination_factor(law: ClickLaw, among: int) -> Floats:
    """[lists, positions, slots] The chance of examination, over ``look``, of each item were it in each slot.

    Each part of ``law`` is [lists, positions, slots]. The first ``among`` positions are shuffled; the others
    stay in their own slots.
    """
    lists, positions, slots = law.click.shape
    leave = np.broadcast_to(law.look * (1 - (1 - law.click) * law.after_skip), law.click.shape)
    click_on = np.broadcast_to(law.look * law.click * law.after_click, law.click.shape)
    factor = law.look_by_last_click
    if factor is None:  # The last click is then of no account, so there is one state: still reading.
        factor, leave, click_on = np.ones((slots, 1)), leave - click_on, np.zeros_like(click_on)
    effect = np.stack([leave, click_on], axis=-1)
    drawn = min(among, slots)
    weight, extremes = _as_mixtures(effect[:, :among, :drawn])

    result = np.zeros((lists, positions, slots))
    by_colour = np.einsum("kcj,kj->ck", _read_urn(among - 1, drawn - 1, extremes, factor), factor[:drawn])
    colours = np.zeros((among + 1, lists, among + 1))  # The chance of each number of heads among the first items.
    colours[0, :, 0] = 1
    for item in range(among):
        heads = weight[:, item, None] * colours[item]
        colours[item + 1] = (1 - weight[:, item, None]) * colours[item] + np.roll(heads, 1, axis=1)
    later = np.broadcast_to(by_colour, (lists, among, drawn))  # The same, with the later items' coins summed out.
    for item in reversed(range(among)):
        result[:, item, :drawn] = np.einsum("lc,lck->lk", colours[item, :, : item + 1], later)
        chance = weight[:, item, None, None]
        later = (1 - chance) * later[:, :-1] + chance * later[:, 1:]

    if among < slots:
        state = colours[among] @ _read_urn(among, among, extremes, factor)[-1]
        for slot in range(among, min(slots, positions)):
            result[:, slot, slot] = state @ factor[slot]
            state = _step(state, effect[:, slot, slot], factor, slot)
    return result


def _as_mixtures(effect: Floats) -> tuple[Floats, Floats]:
    """[lists, items] weights on the second of two extreme items, and [2, slots, 2] the effects of those."""
    flat = effect.reshape(-1, effect[0, 0].size)
    offset = flat - flat[0]
    direction = offset[np.abs(offset).sum(axis=1).argmax()]
    along = offset @ direction
    weight = (along - along.min()) / (np.ptp(along) or 1)
    low, high = flat[along.argmin()], flat[along.argmax()]
    if np.abs(low + weight[:, None] * (high - low) - flat).max() > _TOLERANCE:
        raise UnsupportedError("the shuffles are too many to list, and no recursion covers these users")
    return weight.reshape(effect.shape[:2]), np.array([low, high]).reshape(2, *effect.shape[2:])


def _read_urn(size: int, draws: int, extremes: Floats, factor: Floats) -> Floats:
    """[draws + 1, size + 1, states] The reader's state after each draw, by the number of heads in the urn."""
    state = np.zeros((size + 1, draws + 1, factor.shape[1]))  # By heads in the urn, and heads drawn.
    state[:, 0, 0] = 1
    left = (np.arange(size + 1)[:, None] - np.arange(draws + 1))[:, :, None]
    states = [state.sum(axis=1)]
    for slot in range(draws):
        chance = left / (size - slot)
        tails, heads = (_step(state, extreme[slot], factor, slot) for extreme in extremes)
        state = (1 - chance) * tails + np.roll(chance * heads, 1, axis=1)
        states.append(state.sum(axis=1))
    return np.array(states)


def _step(state: Floats, effect: Floats, factor: Floats, slot: int) -> Floats:
    """[..., states] The chance of still reading, by last clicked rank, after one more slot."""
    looked = state * factor[slot]
    after: Floats = state - looked * effect[..., :1]
    if slot + 1 < state.shape[-1]:
        after[..., slot + 1] = looked.sum(axis=-1) * effect[..., 1]
    return after
