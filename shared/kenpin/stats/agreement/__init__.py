"""Chance-corrected agreement between annotators, and their consensus. docs/agreement.md has the method."""

from kenpin.stats.agreement.consensus import Conflict, Consensus, Vote, find_consensus
from kenpin.stats.agreement.panel import Shapes
from kenpin.stats.agreement.results import Agreement
from kenpin.stats.agreement.sources import join_sources
from kenpin.stats.agreement.study import measure_agreement

__all__ = [
    "Agreement",
    "Conflict",
    "Consensus",
    "Shapes",
    "Vote",
    "find_consensus",
    "join_sources",
    "measure_agreement",
]
