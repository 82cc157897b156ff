"""Strongly connected digraphs, and schedules."""

import networkx as nx
import numpy as np

from cbl import Network


def ring(n, *more):
    return nx.DiGraph([*((i, (i + 1) % n) for i in range(n)), *more])


def chain(n):
    """Every agent also reports to the first."""
    return ring(n, *((i, 0) for i in range(1, n)))


def random(n, seed=0):
    return ring(n, *np.random.default_rng(seed).integers(n, size=(n, 2)).tolist())


def in_turn(graph, parts, hold=1):
    """The graph's edges, dealt out to disjoint graphs."""
    edges = list(graph.edges)
    return Network.schedule([type(graph)(edges[k::parts]) for k in range(parts)], hold)
