"""`Network`."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cbl.files.opening import reading
from cbl.names import Dropped, Names, fingerprint
from cbl.network import files, labels, topologies
from cbl.network.weights import metropolis, mixing_matrix
from cbl.validation import fraction
from theory import spectra

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Network:
    """A connected, undirected network with a symmetric, doubly stochastic mixing matrix.

    Build one with a class method. All but `from_matrix` use Metropolis weights,
    A_ij = 1/(1 + max(d_i, d_j)).

    Args:
        matrix, names: As in `from_matrix`.
        label: What tables and pictures call it.

    Example:
        >>> network = cbl.Network.ring(4)
        >>> network.links, round(network.delta, 3), round(network.beta, 3)
        (8, 0.667, 1.333)
    """

    directed, reliable = False, True
    ids: Names | None = None  # a file's identifiers, where `names` are its labels
    positions: np.ndarray | None = None  # [agent, 2], if it was read from positions
    dropped = Dropped()  # the nodes that `largest` left out
    summary = ""  # what was read, if it came from a file
    _recipe: dict[str, Any] | None = None

    def __init__(
        self, matrix: Any, names: Sequence[Hashable] | None = None, label: str = "matrix"
    ) -> None:
        self.matrix = mixing_matrix(matrix)
        self.agents: int = self.matrix.shape[0]
        self.names = None if names is None else tuple(names)
        self.label = label
        if self.names is not None and not len(self.names) == len(set(self.names)) == self.agents:
            raise ValueError(f"names must be {self.agents} different values, one for each agent")
        self.degrees = np.diff(self.matrix.indptr).astype(np.int64) - 1

    def __repr__(self) -> str:
        return f"<Network {self.label}: {self.agents} agents, {self.links // 2} edges>"

    @property
    def links(self) -> int:
        """The number of directed links: twice the edges."""
        return self.matrix.nnz - self.agents

    @cached_property
    def fingerprint(self) -> str:
        """A hex digest of the matrix and the names."""
        A = self.matrix.sorted_indices()
        places = A.indptr.astype(np.int64), A.indices.astype(np.int64)
        return fingerprint(*places, A.data, self.names, self.ids)

    @property
    def origin(self) -> dict[str, Any]:
        """How it was made: the text and options for `parse`, if it has them, and a fingerprint."""
        return {**(self._recipe or {}), "fingerprint": self.fingerprint}

    def _parsed_from(self, text: str, **options: Any) -> "Network":
        given = {name: value for name, value in options.items() if value is not None}
        self._recipe = {"text": text} | given
        return self

    def plot(self, result: Any = None) -> "Figure":
        """Draw the graph with its names.

        Args:
            result: A `Result`, to colour each agent by its belief in the decision.

        Returns:
            A Matplotlib figure.

        Example:
            >>> cbl.Network.torus(9).plot().savefig("torus.png")
        """
        from cbl.plot import networks

        if result is None:
            return networks.draw(self.matrix, self.names, self.positions, self.label)
        if len(result.beliefs) != self.agents:
            raise ValueError(f"the result has {len(result.beliefs)} agents, not {self.agents}")
        shading = result.beliefs[:, result.leader], f"belief in {result.decision}"
        return networks.draw(self.matrix, result.agent_names, self.positions, self.label, *shading)

    @cached_property
    def _extremes(self) -> tuple[float, float]:
        return spectra.extremes(self.matrix)

    @property
    def delta(self) -> float:
        """The spectral gap δ = 1 − |λ₂|, with λ₂ second in magnitude."""
        return spectra.spectral_gap(*self._extremes)

    @property
    def beta(self) -> float:
        """β = ‖I − A‖₂."""
        return self._extremes[1]

    @property
    def lambda2(self) -> float:
        """The second largest eigenvalue of A, with its sign."""
        return 1 - self._extremes[0]

    @classmethod
    def from_matrix(cls, matrix: Any, names: Sequence[Hashable] | None = None) -> "Network":
        """Your own mixing matrix.

        Args:
            matrix: Dense or sparse; symmetric and doubly stochastic, with a positive diagonal.
            names: One for each agent.

        Returns:
            The network.

        Example:
            >>> cbl.Network.from_matrix([[0.75, 0.25], [0.25, 0.75]]).delta
            0.5
        """
        return cls(matrix, names)

    @classmethod
    def from_graph(cls, graph: Any) -> "Network":
        """A NetworkX graph, in its node order. Attributes, loops and repeats do not count.

        Args:
            graph: Undirected and connected. Its nodes become the agents' names.

        Returns:
            The network, with Metropolis weights.

        Example:
            >>> import networkx as nx
            >>> cbl.Network.from_graph(nx.path_graph("abc")).names
            ('a', 'b', 'c')
        """
        if graph.is_directed():
            raise ValueError(
                "the graph is directed, and the method needs two-way links: "
                "pass graph.to_undirected() if every link is two-way"
            )
        position = {node: i for i, node in enumerate(graph)}
        edges = np.array([(position[u], position[v]) for u, v in graph.edges()], dtype=np.int64)
        n = len(position)
        return cls(metropolis(n, *edges.reshape(-1, 2).T), list(graph), graph.name or "graph")

    @classmethod
    def _built(cls, matrix: Any, kind: str) -> "Network":
        label = f"{kind}:{matrix.shape[0]}"
        return cls(matrix, label=label)._parsed_from(label)

    @classmethod
    def path(cls, n: int) -> "Network":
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
    def ring(cls, n: int) -> "Network":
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
    def torus(cls, n: int) -> "Network":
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
    def complete(cls, n: int) -> "Network":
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
    def erdos_renyi(cls, n: int, p: float, seed: int = 0) -> "Network":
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
        format: str | None = None,
        columns: Sequence[str | int] | None = None,
        header: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> "Network":
        """Read a file of links or of positions: see docs/your-data.md.

        A file that can be read in two ways is refused, and the message names the option to pass.

        Args:
            path: The file, which may be gzipped.
            radius: Makes it a table of positions, linked within this distance.
            largest: Keep the largest connected component.
            two_way: Accept a directed file, and take each link to work both ways.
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
        from cbl.files.networks import read_graph

        how: dict[str, Any] = {"radius": radius, "format": format, "columns": columns}
        how |= {"header": header, "encoding": encoding, "sheet": sheet}
        with reading(path) as file:
            graph = read_graph(file, **how)
            names = graph.names or tuple(map(str, range(1, graph.nodes + 1)))
            matrix = files.weights(graph, names, two_way)
            kept = files.kept_nodes(matrix, names, largest, graph.doubt)
            entire = kept.size == graph.nodes
            network = cls(
                matrix if entire else matrix[kept][:, kept],
                graph.names if entire else [names[i] for i in kept],
                file.name,
            )
        network.dropped = files.dropped(graph, names, kept)
        network.ids = graph.ids and tuple(graph.ids[i] for i in kept)
        network.positions = None if graph.positions is None else graph.positions[kept]
        network.summary = files.summary(file.name, graph, kept.size, network.links // 2)
        flags = {"largest": largest or None, "two_way": two_way or None}
        return network._parsed_from(str(path), **how, **flags)

    @classmethod
    def parse(
        cls,
        text: str,
        radius: float | None = None,
        largest: bool = False,
        two_way: bool = False,
        **how: Any,
    ) -> "Network":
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
        kind = text.strip().lower().split(":")[0]
        if Path(text).is_file() or (kind not in labels.KINDS and Path(text).suffix[1:].isalpha()):
            return cls.read(text, radius=radius, largest=largest, two_way=two_way, **how)
        if given := [
            name for name, value in {"radius": radius, **how}.items() if value is not None
        ]:
            raise ValueError(f"the option {given[0]} is for a file, and {text!r} is not a file")
        return labels.built(text, cls)
