"""`Network`."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
lazy from matplotlib.figure import Figure

from cbl.files.opening import reading
from cbl.names import Dropped, Names, fingerprint
from cbl.network import files, labels, schedules, topologies, weights
from cbl.network.outages import Outages
from cbl.validation import fraction
from theory import spectra
lazy from cbl.files.networks import read_graph
lazy from cbl.kernel.links import LiveLinks
lazy from cbl.plot import networks


class Network:
    """A connected network with a doubly stochastic mixing matrix. A_ij weighs the link j → i.

    Build one with a class method. An undirected graph gets Metropolis weights,
    A_ij = 1/(1 + max(d_i, d_j)). For the others, and for links that fail, see docs/links.md.

    Args:
        matrix, names: As in `from_matrix`.
        label: What tables and pictures call it.

    Example:
        >>> network = cbl.Network.ring(4)
        >>> network.links, round(network.delta, 3), round(network.beta, 3)
        (8, 0.667, 1.333)
    """

    outages = Outages()
    ids: Names | None = None  # a file's identifiers, where `names` are its labels
    positions: np.ndarray | None = None  # [agent, 2], if it was read from positions
    dropped = Dropped()  # the nodes that `largest` left out
    summary = ""  # what was read, if it came from a file
    _recipe: dict[str, Any] | None = None

    def __init__(
        self, matrix: Any, names: Sequence[Hashable] | None = None, label: str = "matrix"
    ) -> None:
        self.matrix, self.directed = weights.mixing_matrix(matrix)
        self.agents: int = self.matrix.shape[0]
        self.names = None if names is None else tuple(names)
        self.label = label
        if self.names is not None and not len(self.names) == len(set(self.names)) == self.agents:
            raise ValueError(f"names must be {self.agents} different values, one for each agent")
        self.degrees = np.bincount(self.matrix.indices) - 1  # the links on which each agent sends

    def __repr__(self) -> str:
        return f"<Network {self.label}: {self.agents} agents, {self._size}>"

    @property
    def _size(self) -> str:
        return f"{self.links:,} directed links" if self.directed else f"{self.links // 2:,} edges"

    @property
    def links(self) -> int:
        """The number of directed links: twice the edges, in an undirected network."""
        return self.matrix.nnz - self.agents

    @property
    def ends(self) -> np.ndarray:
        """The receivers and the senders of all links, in the order of A's entries."""
        ends = np.array(self.matrix.nonzero(), np.int64)
        return ends[:, ends[0] != ends[1]]

    @property
    def reliable(self) -> bool:
        """Whether every link delivers in every round."""
        return not self.outages.settings

    @cached_property
    def fingerprint(self) -> str:
        """A hex digest of the matrix, the names and the outages."""
        A = self.matrix.sorted_indices()
        places = A.indptr.astype(np.int64), A.indices.astype(np.int64)
        outages = () if self.reliable else (self.outages.settings, self.outages.present)
        return fingerprint(*places, A.data, self.names, self.ids, *outages)

    @property
    def origin(self) -> dict[str, Any]:
        """The text and options for `parse`, if it has them; any outages; and a fingerprint."""
        links = ({"directed": True} if self.directed else {}) | self.outages.settings
        return {**(self._recipe or {}), **links, "fingerprint": self.fingerprint}

    def _parsed_from(self, text: str, **options: Any) -> Network:
        given = {name: value for name, value in options.items() if value is not None}
        self._recipe = {"text": text} | given
        return self

    def plot(self, result: Any = None) -> Figure:
        """Draw the graph with its names.

        Args:
            result: A `Result`, to colour each agent by its belief in the decision.

        Returns:
            A Matplotlib figure.

        Example:
            >>> cbl.Network.torus(9).plot().savefig("torus.png")
        """
        where = self.agents, self.ends, self.outages.present, self.positions, self.label
        if result is None:
            return networks.draw(*where, self.names)
        if len(result.beliefs) != self.agents:
            raise ValueError(f"the result has {len(result.beliefs)} agents, not {self.agents}")
        shading = result.beliefs[:, result.leader], f"belief in {result.decision}"
        return networks.draw(*where, result.agent_names, *shading)

    def lossy(self, loss: float, burst: float = 1, symmetric: bool = False) -> Network:
        """The same network, with links that fail at random. `RobustBeliefs` learns on it.

        Args:
            loss: The share of rounds in which a link is down.
            burst: The mean rounds of an outage. Up to 1/(1 − loss), rounds are independent.
            symmetric: The two directions of an edge fail together.

        Returns:
            A new network, or this one if `loss` is 0.

        Example:
            >>> cbl.Network.ring(5).lossy(0.3, burst=10)
            <Network ring:5, loss 0.3, burst 10: 5 agents, 5 edges>
        """
        if self.outages.loss:
            raise ValueError(f"{self.label} is lossy already")
        outages = replace(self.outages, loss=loss, burst=burst, symmetric=symmetric)
        if not outages.loss:
            return self
        network = copy.copy(self)
        vars(network).pop("fingerprint", None)
        network.outages, network.label = outages, f"{self.label}, {outages.label}"
        return network

    def live_links(self, seed: int = 0) -> Iterator[sparse.csr_array]:
        """The links that deliver in each round of a run.

        Args:
            seed: The run's.

        Yields:
            For each round, a sparse matrix whose entry (i, j) is True if the link j → i delivers.

        Example:
            >>> int(next(cbl.Network.ring(5).live_links()).sum())
            10
        """
        ends = self.ends
        links = LiveLinks.of(self.outages, ends, seed)
        for live in map(links.in_round, count()):
            yield sparse.csr_array((live[live], ends[:, live]), shape=self.matrix.shape)

    @cached_property
    def _extremes(self) -> tuple[float, float]:
        return (spectra.directed_extremes if self.directed else spectra.extremes)(self.matrix)

    @property
    def delta(self) -> float:
        """The spectral gap δ = 1 − |λ₂|, with λ₂ second in magnitude: min(1 − lambda2, 2 − β)."""
        return spectra.spectral_gap(*self._extremes)

    @property
    def beta(self) -> float:
        """β = ‖W‖₂, with W = I − A. On a directed network it is max |Wx|²/xᵀWx."""
        return self._extremes[1]

    @property
    def lambda2(self) -> float:
        """The second largest eigenvalue of (A + Aᵀ)/2, with its sign."""
        return 1 - self._extremes[0]

    @classmethod
    def from_matrix(cls, matrix: Any, names: Sequence[Hashable] | None = None) -> Network:
        """Your own mixing matrix.

        Args:
            matrix: Dense or sparse; doubly stochastic, with a positive diagonal. Unless it is
                symmetric, the network is directed.
            names: One for each agent.

        Returns:
            The network.

        Example:
            >>> cbl.Network.from_matrix([[0.75, 0.25], [0.25, 0.75]]).delta
            0.5
        """
        return cls(matrix, names)

    @classmethod
    def from_graph(cls, graph: Any) -> Network:
        """A NetworkX graph, in its node order. Attributes, loops and repeats do not count.

        Args:
            graph: Connected, and strongly so if it is directed: an edge (u, v) then carries u's
                messages to v. Its nodes become the agents' names.

        Returns:
            The network, with Metropolis weights, or balanced ones if a link has no reverse.

        Example:
            >>> import networkx as nx
            >>> cbl.Network.from_graph(nx.path_graph("abc")).names
            ('a', 'b', 'c')
        """
        names, links = schedules.of_networkx(graph)
        matrix = weights.weighted(weights.adjacency(len(names), links), names)
        return cls(matrix, names, graph.name or "graph")

    @classmethod
    def schedule(cls, graphs: Iterable[Any], hold: int = 1, **how: Any) -> Network:
        """Graphs that take turns. Only their union need be connected, and it sets the weights.

        Args:
            graphs: NetworkX graphs, networks, labels or files. Nodes are matched by name. Whole
                numbers are put in rising order, and other names in order of first appearance.
            hold: The rounds for which each lasts.
            how: The options of `read`, for the files.

        Returns:
            The network. `RobustBeliefs` learns on it.

        Example:
            >>> import networkx as nx
            >>> cbl.Network.schedule([nx.Graph(["ab"]), nx.Graph(["bc"])], hold=5)
            <Network schedule of 2, hold 5: 3 agents, 2 edges>
        """
        outages, parts = Outages(hold=hold), schedules.listed(graphs)
        names, turns = schedules.aligned([schedules.links_of(each, cls, **how) for each in parts])
        numbered = names == tuple(range(len(names)))
        label = f"schedule of {len(turns)}, hold {outages.hold}"
        union = weights.weighted(sum(turns[1:], turns[0]), names)
        network = cls(union, None if numbered else names, label)
        ends = tuple(network.ends)
        if not (present := np.column_stack([turn[ends] for turn in turns])).all():
            network.outages = replace(outages, present=present)
        if all(isinstance(each, str | Path) for each in parts):
            network._recipe = {"schedule": list(map(str, parts))} | how
        return network

    @classmethod
    def _built(cls, matrix: Any, kind: str) -> Network:
        label = f"{kind}:{matrix.shape[0]}"
        return cls(matrix, label=label)._parsed_from(label)

    @classmethod
    def path(cls, n: int) -> Network:
        """Agents in a line.

        Args:
            n: The number of agents, at least 2.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> cbl.Network.path(5)
            <Network path:5: 5 agents, 4 edges>
        """
        return cls._built(topologies.path(n), "path")

    @classmethod
    def ring(cls, n: int) -> Network:
        """Agents in a circle.

        Args:
            n: The number of agents, at least 2.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> cbl.Network.ring(5)
            <Network ring:5: 5 agents, 5 edges>
        """
        return cls._built(topologies.ring(n), "ring")

    @classmethod
    def torus(cls, n: int) -> Network:
        """The most nearly square grid of n agents, wrapped round. n must not be prime.

        Args:
            n: The number of agents, at least 2.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> cbl.Network.torus(12)
            <Network torus:12: 12 agents, 24 edges>
        """
        return cls._built(topologies.torus(n), "torus")

    @classmethod
    def complete(cls, n: int) -> Network:
        """Every agent linked to every other.

        Args:
            n: The number of agents, at least 2.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> cbl.Network.complete(5)
            <Network complete:5: 5 agents, 10 edges>
        """
        return cls._built(topologies.complete(n), "complete")

    @classmethod
    def erdos_renyi(cls, n: int, p: float, seed: int = 0) -> Network:
        """The first connected draw of a random graph.

        Args:
            n: The number of agents.
            p: The probability of each edge.
            seed: Of the draws.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> cbl.Network.erdos_renyi(30, 0.2, seed=1).label
            'er:30:0.2:1'
        """
        matrix = topologies.erdos_renyi(n, p := fraction("p", p), seed)
        label = f"er:{int(n)}:{p!r}:{int(seed)}"
        return cls(matrix, label=label.removesuffix(":0"))._parsed_from(label)

    @classmethod
    def read(
        cls,
        path: str | Path,
        *,
        radius: float | None = None,
        largest: bool = False,
        two_way: bool = False,
        directed: bool = False,
        format: str | None = None,
        columns: Sequence[str | int] | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Network:
        """Read a file of links or of positions: see docs/your-data.md.

        A file that can be read in two ways is refused, and the message names the option to pass.

        Args:
            path: The file, which may be gzipped.
            radius: Makes it a table of positions, linked within this distance.
            largest: Keep the largest (strongly) connected component.
            two_way: Accept a directed file, and take each link to work both ways.
            directed: Take each link to work from its source to its target alone, unless the file
                says that it is undirected.
            format: What the file holds, where its ending does not say.
            columns: The two ends, or the coordinates, by name or by number from 0.
            header: Whether a table's first row is one.
            encoding: That of the text, if not UTF-8.
            sheet: A workbook's.

        Returns:
            The network. Its `summary` says what was read.

        Example:
            >>> np.savetxt("links.csv", ["source,target", "a,b", "b,c"], "%s")
            >>> cbl.Network.read("links.csv").names
            ('a', 'b', 'c')
        """
        how: dict[str, Any] = {"radius": radius, "format": format, "columns": columns}
        how |= {"header": header, "encoding": encoding, "sheet": sheet}
        with reading(path) as file:
            graph = read_graph(file, **how)
            matrix, kept = files.mixing(graph, two_way, directed, largest)
            names, entire = files.node_names(graph), kept.size == graph.nodes
            network = cls(matrix, graph.names if entire else [names[i] for i in kept], file.name)
            if network.directed and not directed:
                raise ValueError("the matrix is not symmetric: pass directed=True (--directed)")
        network.dropped = files.dropped(graph, names, kept)
        network.ids = graph.ids and tuple(graph.ids[i] for i in kept)
        network.positions = None if graph.positions is None else graph.positions[kept]
        network.summary = files.summary(file.name, graph, kept.size, network._size)
        flags = {
            "largest": largest or None,
            "two_way": two_way or None,
            "directed": directed or None,
        }
        return network._parsed_from(str(path), **how, **flags)

    @classmethod
    def parse(
        cls,
        text: str,
        radius: float | None = None,
        largest: bool = False,
        two_way: bool = False,
        **how: Any,
    ) -> Network:
        """The network that a label names, or that a file holds.

        Args:
            text: A label such as torus:100 or er:100:0.2, or a path.
            radius, largest, two_way, how: The options of `read`.

        Returns:
            The network.

        Example:
            >>> cbl.Network.parse("torus:100").links
            400
        """
        text = str(text)
        if labels.is_file(text):
            return cls.read(text, radius=radius, largest=largest, two_way=two_way, **how)
        how |= {"radius": radius, "directed": how.get("directed") or None}
        if given := [name for name, value in how.items() if value is not None]:
            raise ValueError(f"the option {given[0]} is for a file, and {text!r} is not a file")
        return labels.built(text, cls)
