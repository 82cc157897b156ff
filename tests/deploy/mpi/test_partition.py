import networkx as nx
import numpy as np
import pytest
from digraphs import chain

import cbl
from cbl.deploy.mpi import partition


def shuffled(network):
    order = np.random.default_rng(0).permutation(network.agents)
    return network.matrix[order][:, order]


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, 12])
@pytest.mark.parametrize(
    "network", [cbl.Network.erdos_renyi(12, 0.3), cbl.Network.from_graph(chain(12))]
)
def test_regions_add_up_to_the_network(network, ranks):
    matrix = network.matrix
    owner = partition.owners(matrix + matrix.T, ranks)
    assert np.ptp(np.bincount(owner, minlength=ranks)) <= 1
    regions = [partition.region(network, owner, rank) for rank in range(ranks)]
    x = np.random.default_rng(0).random(12)
    for rank, (agents, part, borders) in enumerate(regions):
        far = [regions[r].agents[dict(regions[r].borders)[rank]] for r, _ in borders]
        np.testing.assert_allclose(
            part.weights @ x[np.concatenate([agents, *far])], (matrix @ x)[agents]
        )


@pytest.mark.parametrize(
    ("network", "ranks", "most"),
    [
        (cbl.Network.path(900), 3, 4),
        (cbl.Network.torus(2500), 2, 200),  # as two straight cuts
        (cbl.Network.torus(2500), 4, 500),
        (cbl.Network.from_graph(nx.random_geometric_graph(1500, 0.06, seed=1)), 2, 300),
    ],
)
def test_neighbours_stay_together_whatever_the_order(network, ranks, most):
    matrix = shuffled(network)
    owner = partition.owners(matrix, ranks)
    regions = [partition.region(cbl.Network(matrix), owner, rank) for rank in range(ranks)]
    assert sum(border.senders.size for region in regions for border in region.borders) <= most
