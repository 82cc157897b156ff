"""Distributed learning with compressed beliefs (Toghani and Uribe, arXiv 2102.07767)."""

# Names load on first use, so that `cbl --help` does not pay for Numba.
lazy from cbl import plot
lazy from cbl.analysis.bounds import bounds
lazy from cbl.analysis.certify import certify
lazy from cbl.analysis.check import check
lazy from cbl.analysis.plan import plan
lazy from cbl.analysis.predict import predict
lazy from cbl.compress import (
    QSGD,
    DeterministicQSGD,
    Full,
    MessageError,
    NearestQSGD,
    Operator,
    RandK,
    RMSQuantiser,
    ScaledSign,
    TopK,
)
lazy from cbl.deploy import Agent
lazy from cbl.network import Network
lazy from cbl.paper.claims import verify
lazy from cbl.problem import ContinuousProblem, Problem, read_observations
lazy from cbl.rules import (
    ArrayRule,
    BatchedGossip,
    ClippedBeliefs,
    CompressedBeliefs,
    LogLinear,
    RobustBeliefs,
    Round,
    Rule,
    ShortlistGossip,
    SocialSampling,
    rivals,
)
lazy from cbl.simulate import DivergenceError, Result, replay, run, trace
lazy from cbl.study import sweep, tune

__all__ = [name for name in dir() if not name.startswith("_")]
