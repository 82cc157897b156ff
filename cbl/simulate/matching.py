"""Which agent of a problem, and which column of a recording, is which node of the network."""

from typing import Any

import numpy as np

from cbl.names import locate, match
from cbl.network import Network
from cbl.problem import BaseProblem, Problem
from cbl.problem.base import column_places
from cbl.validation import unmasked


def matched(
    problem: BaseProblem, network: Network, observations: Any = None
) -> tuple[BaseProblem, Any]:
    """The problem and its observations in the network's order: by name, if both have names."""
    if not isinstance(problem, BaseProblem) or not isinstance(network, Network):
        raise ValueError(
            "expected a problem and then a cbl.Network, "
            f"got {type(problem).__name__} and {type(network).__name__}"
        )
    order = _order(problem, network)
    if problem.agents != network.agents:
        raise ValueError(
            f"the problem has {problem.agents} agents, but the network has {network.agents}"
        )
    if hasattr(observations, "columns"):
        observations = _from_frame(observations, problem, network)
    if observations is not None:
        observations = unmasked(observations, problem.nothing_seen)
    if order is None or (order == np.arange(problem.agents)).all():
        return problem, observations
    if observations is not None:
        problem.recorded(observations)  # so that an error points into the table as it was given
        observations = np.asarray(observations)[:, order]
    return problem.for_agents(order), observations


def _order(problem: BaseProblem, network: Network) -> np.ndarray | None:
    """Where each node is among the problem's agents."""
    agents, nodes = problem.agent_names, network.names
    if agents is None or nodes is None or agents == nodes:
        return None
    if network.ids is not None and (locate(nodes, agents) < 0).any():
        nodes = max(nodes, network.ids, key=lambda names: (locate(names, agents) >= 0).sum())
    try:
        return match(nodes, agents, ("the network", "the problem"))
    except ValueError as error:
        if (locate(network.dropped, agents) >= 0).any():
            raise ValueError(
                f"{error}. Leave them out with problem.without(network.dropped)"
            ) from None
        raise


def _from_frame(frame: Any, problem: BaseProblem, network: Network) -> np.ndarray:
    if isinstance(problem, Problem) and problem.takes_readings:
        raise ValueError(
            "a DataFrame could hold readings or their bins: "
            "pass problem.observe(frame) for readings, or an array of signals"
        )
    if list(frame.columns) == list(range(problem.agents)) and not _numbered(problem, network):
        return problem.observe(frame.to_numpy())
    if problem.agent_names is None and network.names is not None:
        frame = frame.iloc[:, column_places(frame, network.names)]
    return problem.observe(frame)


def _numbered(problem: BaseProblem, network: Network) -> bool:
    """Whether the agents are called 0 to n − 1, so that pandas' default columns name them."""
    names = problem.agent_names or network.names or ()
    return bool((locate(range(problem.agents), names) >= 0).all())
