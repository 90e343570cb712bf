"""simclick: a discrete-event simulator of click feedback loops, in which the truth is known."""

import importlib
from typing import TYPE_CHECKING, Any

from simclick.core.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from simclick.api import check as check
    from simclick.api import run as run
    from simclick.catalog import Catalog as Catalog
    from simclick.errors import InputError as InputError
    from simclick.errors import UnsupportedError as UnsupportedError
    from simclick.estimators.base import Estimate as Estimate
    from simclick.estimators.base import Estimator as Estimator
    from simclick.estimators.examination.checks import check_curve as check_curve
    from simclick.estimators.examination.checks import check_pbm as check_pbm
    from simclick.evaluation.base import Offline as Offline
    from simclick.evaluation.base import Online as Online
    from simclick.evaluation.base import Verdict as Verdict
    from simclick.formats.logs.read import read_log as read_log
    from simclick.lessons import write_lessons as write_lessons
    from simclick.log import ClickLog as ClickLog
    from simclick.planning.sizing import plan as plan
    from simclick.plotting import figure as figure
    from simclick.plotting import plot as plot
    from simclick.plugins import load_plugins as load_plugins
    from simclick.plugins import register as register
    from simclick.policies.base import Policy as Policy
    from simclick.rankers.base import Ranker as Ranker
    from simclick.ranking import Scorer as Scorer
    from simclick.real_logs.calibrate.command import calibrate as calibrate
    from simclick.real_logs.estimate.command import estimate as estimate
    from simclick.real_logs.estimate.result import Analysis as Analysis
    from simclick.real_logs.export.command import export as export
    from simclick.results import Results as Results
    from simclick.scenario import load_scenario as load_scenario
    from simclick.scenario.schema import Scenario as Scenario
    from simclick.world.behaviours.base import Behaviour as Behaviour
    from simclick.world.behaviours.base import click_probabilities as click_probabilities
    from simclick.world.behaviours.base import examination_probabilities as examination_probabilities
    from simclick.world.law import ClickLaw as ClickLaw

# Names are imported on first use, so that `simclick --help` does not wait for NumPy and polars.
_MODULES = {
    "real_logs.estimate.result": ["Analysis"],
    "api": ["check", "run"],
    "catalog": ["Catalog"],
    "errors": ["InputError", "UnsupportedError"],
    "estimators.base": ["Estimate", "Estimator"],
    "estimators.examination.checks": ["check_curve", "check_pbm"],
    "planning.sizing": ["plan"],
    "evaluation.base": ["Offline", "Online", "Verdict"],
    "formats.logs.read": ["read_log"],
    "lessons": ["write_lessons"],
    "log": ["ClickLog"],
    "real_logs.calibrate.command": ["calibrate"],
    "real_logs.estimate.command": ["estimate"],
    "real_logs.export.command": ["export"],
    "plugins": ["load_plugins", "register"],
    "policies.base": ["Policy"],
    "rankers.base": ["Ranker"],
    "ranking": ["Scorer"],
    "plotting": ["figure", "plot"],
    "results": ["Results"],
    "scenario": ["load_scenario"],
    "scenario.schema": ["Scenario"],
    "world.behaviours.base": ["Behaviour", "click_probabilities", "examination_probabilities"],
    "world.law": ["ClickLaw"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'simclick' has no attribute '{name}'")
    return getattr(importlib.import_module(f"simclick.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
