"""Moved."""

from simclick.policies.uniform import AdjacentSwap as AdjacentSwap
