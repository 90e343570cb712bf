"""The uncertainty of a chain model's examination curve, by the delta method over all of its parameters."""

from typing import Any

import numpy as np

from simclick.core.arrays import Floats, ratio
from simclick.estimators.click_models.chain_likelihood import Chain
from simclick.estimators.click_models.posterior import PEER_PRIOR, Posterior, Values, flatten
from simclick.estimators.newton import solve

FORESIGHT = 0.25
"""A ranker that learns may also know things that its first ranks did not show. This is the standard deviation that
is allowed for the correlation, beyond what clicks explain, between a pair's climb and its attractiveness."""
PRIOR_SHAPE = 0.07
"""A learned continuation errs where appeal is not spread as the prior has it. This is the standard deviation that is
allowed for that, as a share of log examination, if every pair rested on the prior alone."""


def examination_covariance(chain: Chain, found: Posterior, looks: Floats, climb: Floats) -> Floats:
    """[slots, slots] Of the log of the mean curve, given the fit's [pages, slots] expected examinations.

    The precision of the parameters is the sum of squares of the pages' scores, plus that of the priors.
    """
    from scipy.sparse import block_diag

    scores, precision = _page_scores(chain, found.cavities), _prior_precision(found)
    means = precision.shape[0] - scores.shape[1]
    deviation = 1 / np.sqrt(precision.diagonal()[: chain.pairs])
    foresight = precision[:, : chain.pairs] @ (FORESIGHT * climb * deviation)
    precision += block_diag([scores.T @ scores, np.zeros((means, means))], format="csr")

    # Examination is a product over the ranks above, of the chance of reading on from each.
    attraction, after_click, after_skip = _chances(chain, found.means)
    onward = np.maximum(attraction * after_click + (1 - attraction) * after_skip, 1e-100)
    slopes = np.array([after_click - after_skip, attraction, 1 - attraction]) / onward
    by_result = _by_parameter(chain, found.means, slopes, np.arange(looks.size).reshape(looks.shape))
    share, slots = ratio(looks, looks.sum(axis=0), empty=0), np.arange(chain.slots)
    gradients = [np.pad(np.outer(share[:, slot], slots < slot).ravel() @ by_result, (0, means)) for slot in slots]
    influence = solve(precision, _rough_inverse(precision, found), np.array(gradients), 1e-2)
    evidence, strength = chain.examinations(found.cavities), found.priors["attractiveness"].strength
    from_prior = np.average(strength / (strength + evidence), weights=evidence) * ("continuation" in found.means)
    logs = np.log(ratio(looks.sum(axis=0), chain.pages.weight @ chain.pages.shown, empty=1).clip(1e-100))
    errors = np.array([influence @ foresight, PRIOR_SHAPE * from_prior * logs])
    covariance: Floats = influence @ precision @ influence.T + errors.T @ errors
    if (user := chain.pages.user).min() >= 0:  # One user's pages err together.
        by_page = (scores @ influence.T[:-means]).T
        by_user = np.array([np.bincount(user, each * np.sqrt(chain.pages.weight)) for each in by_page])
        covariance += np.diag(((by_user**2).sum(axis=1) - (by_page**2).sum(axis=1)).clip(0))
    return covariance


def _rough_inverse(precision: Any, found: Posterior) -> Any:
    """Exact along the ridges that the shared parameters span, and otherwise the inverse of the diagonal."""
    from scipy.sparse import diags_array, eye_array
    from scipy.sparse.linalg import aslinearoperator

    own = flatten({name: np.full(len(values), name in found.peers) for name, values in found.means.items()})
    own, diagonal = np.pad(own, (0, precision.shape[0] - len(own))), precision.diagonal()
    shared = np.flatnonzero(own == 0)
    ridges = eye_array(len(own), format="csr")[:, shared] - diags_array(own / diagonal) @ precision[:, shared]
    parts = diags_array(1 / diagonal), ridges, np.linalg.inv((ridges.T @ (precision @ ridges)).toarray()), ridges.T
    alone, spread, inverse, gather = map(aslinearoperator, parts)
    return alone + spread @ inverse @ gather


def _chances(chain: Chain, values: Values) -> tuple[Floats, Floats, float]:
    """[pages, slots] The chances of a click and of reading on after one, and that of reading on after a skip."""
    pair = chain.pages.pair
    going_on = chain.rule(values, pair, np.broadcast_to(np.arange(chain.slots), pair.shape))
    return values["attractiveness"][pair] * chain.pages.shown, going_on.after_click, going_on.after_skip


def _page_scores(chain: Chain, values: Values) -> Any:
    """[pages, parameters] The gradient of each page's log-likelihood, times the root of its weight."""
    pages, (attraction, after_click, after_skip) = chain.pages, _chances(chain, values)
    outcome, onward = np.where(pages.click, attraction, 1 - attraction), np.where(pages.click, after_click, after_skip)
    no_more = pages.click[:, ::-1].cumsum(axis=1)[:, ::-1] == pages.click
    # For a user who is at a rank: the chance of what follows it, relative to that of the page's last click.
    follows, by_onward = np.ones(outcome.shape), ratio(1, onward, empty=0)
    by_onward[:, -1] = 0
    for slot in reversed(range(chain.slots - 1)):
        quiet = outcome[:, slot + 1] * follows[:, slot + 1]
        follows[:, slot] = np.maximum(1 - onward[:, slot] * (1 - quiet), 1e-100)
        by_onward[:, slot] = np.where(no_more[:, slot], (quiet - 1) / follows[:, slot], by_onward[:, slot])
    stays = np.where(no_more, 1 - (1 - onward) / follows, 1)
    examined = np.cumprod(np.column_stack([np.ones(len(pages)), stays[:, :-1]]), axis=1)
    slopes = examined * np.array(
        [np.where(pages.click, 1, -1) / outcome, by_onward * pages.click, by_onward * ~pages.click]
    )
    return _by_parameter(chain, values, slopes * np.sqrt(pages.weight)[:, None], np.arange(len(pages))[:, None])


def _by_parameter(chain: Chain, values: Values, slopes: Floats, row: Any) -> Any:
    """[rows, parameters] Sums of [3, pages, slots] derivatives in each result's three ``_chances``."""
    from scipy.sparse import csr_array, hstack

    shown = chain.pages.shown
    pair, rows = chain.pages.pair[shown], np.broadcast_to(row, shown.shape)[shown]
    by_attraction, by_click, by_skip = (each[shown] for each in slopes)
    terms: list[tuple[str, Any, Floats]] = [("attractiveness", pair, by_attraction), ("continuation", 0, by_skip)]
    terms += [
        (name, entry, by_click * slope)
        for name, (entry, slope) in chain.rule(values, pair, np.nonzero(shown)[1]).dependence.items()
    ]
    blocks = {name: csr_array((row.max() + 1, len(each))) for name, each in values.items()}
    for name, entry, slope in terms:
        if name in blocks:
            used = slope != 0
            blocks[name] += csr_array(
                (slope[used], (rows[used], np.broadcast_to(entry, len(pair))[used])), shape=blocks[name].shape
            )
    return hstack(list(blocks.values()), format="csr")


def _prior_precision(found: Posterior) -> Any:
    """Over the parameters, of which attractiveness is first, and after them the mean of each group of peers."""
    from scipy.sparse import block_array, block_diag, csr_array, diags_array, eye_array

    own, members = {}, []
    for name, values in found.means.items():
        prior, group = found.priors[name], found.peers.get(name)
        own[name] = (prior.strength + 1) / (values * (1 - values))
        scale = np.sqrt(values * (1 - values) / (prior.mean * (1 - prior.mean)))
        members.append(csr_array((len(values), 0) if group is None else (scale, (np.arange(len(group)), group))))
    member, precision = block_diag(members, format="csr"), diags_array(flatten(own))
    mixed, of_means = precision @ member, 4 * PEER_PRIOR * eye_array(member.shape[1])
    return block_array([[precision, -mixed], [-mixed.T, member.T @ mixed + of_means]], format="csr")
