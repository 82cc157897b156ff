"""The communication network: a mixing matrix A, its spectral gap δ, and β = ‖I − A‖₂."""

import math
import re
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cbl.checks import fits_in_memory, fraction, real_array, whole
from cbl.files.graph import Graph
from cbl.files.names import Dropped, Names, fingerprint, listed
from cbl.files.opening import reading
from theory import spectra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOLERANCE = 1e-9
_BYTES_PER_LINK = 100  # while a network is being built
_ER_ATTEMPTS = 200
_ER_LABEL = re.compile(r"er:\d+:-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?(:\d+)?")
_KINDS = ("path", "ring", "torus", "complete", "er", "er-log", "er-sqrt")


class Network:
    """A connected, undirected network with a symmetric, doubly stochastic mixing matrix.

    Build one with a class method. All but `from_matrix` use Metropolis weights,
    A_ij = 1/(1 + max(d_i, d_j)).
    """

    ids: Names | None = None  # a file's identifiers, where `names` are its labels
    positions: np.ndarray | None = None  # [agent, 2], if it was read from positions
    dropped = Dropped()  # the nodes that `largest` left out
    summary = ""  # what was read, if it came from a file
    _recipe: dict[str, Any] | None = None

    def __init__(
        self, matrix: Any, names: Sequence[Hashable] | None = None, label: str = "matrix"
    ) -> None:
        self.matrix = _mixing_matrix(matrix)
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
        """The graph with its names. A result colours each agent by its belief in the decision."""
        from cbl import drawing

        if result is None:
            return drawing.network(self.matrix, self.names, self.positions, self.label)
        if len(result.beliefs) != self.agents:
            raise ValueError(f"the result has {len(result.beliefs)} agents, not {self.agents}")
        shading = result.beliefs[:, result.leader], f"belief in {result.decision}"
        return drawing.network(
            self.matrix, result.agent_names, self.positions, self.label, *shading
        )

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
        """Your own mixing matrix, dense or sparse."""
        return cls(matrix, names)

    @classmethod
    def from_graph(cls, graph: Any) -> "Network":
        """A NetworkX graph, in its node order. Attributes, loops and repeats do not count."""
        if graph.is_directed():
            raise ValueError(
                "the graph is directed, and the method needs two-way links: "
                "pass graph.to_undirected() if every link is two-way"
            )
        position = {node: i for i, node in enumerate(graph)}
        edges = np.array([(position[u], position[v]) for u, v in graph.edges()], dtype=np.int64)
        n = len(position)
        return cls(_metropolis(n, *edges.reshape(-1, 2).T), list(graph), graph.name or "graph")

    @classmethod
    def _built(cls, matrix: Any, kind: str) -> "Network":
        label = f"{kind}:{matrix.shape[0]}"
        return cls(matrix, label=label)._parsed_from(label)

    @classmethod
    def path(cls, n: int) -> "Network":
        nodes = _nodes(n, degree=2)
        return cls._built(_metropolis(nodes.size, nodes[:-1], nodes[1:]), "path")

    @classmethod
    def ring(cls, n: int) -> "Network":
        nodes = _nodes(n, degree=2)
        return cls._built(_metropolis(nodes.size, nodes, np.roll(nodes, 1)), "ring")

    @classmethod
    def torus(cls, n: int) -> "Network":
        """The most nearly square grid of n agents, wrapped round. n must not be prime."""
        nodes = _nodes(n, degree=4)
        n = nodes.size
        grid = nodes.reshape(next(r for r in range(math.isqrt(n), 0, -1) if n % r == 0), -1)
        if len(grid) == 1:
            raise ValueError(
                f"a torus is a grid, and {n} is prime: take {n + 1 + (n == 2)} agents, or ring:{n}"
            )
        beside = np.concatenate([np.roll(grid, 1, axis).ravel() for axis in (0, 1)])
        return cls._built(_metropolis(n, np.tile(nodes, 2), beside), "torus")

    @classmethod
    def complete(cls, n: int) -> "Network":
        n = _nodes(n, degree=n).size
        return cls._built(np.full((n, n), 1 / n), "complete")

    @classmethod
    def erdos_renyi(cls, n: int, p: float, seed: int = 0) -> "Network":
        """The first connected draw in which each edge is present with probability p."""
        p = fraction("p", p)
        n = _nodes(n, degree=p * whole("n", n, least=0)).size
        rng, pairs = np.random.default_rng(whole("seed", seed, least=0)), n * (n - 1) // 2
        row_starts = np.arange(n).cumsum()  # pair (i + 1, j), for j ≤ i, is row_starts[i] + j
        for _ in range(_ER_ATTEMPTS):
            chosen = rng.choice(pairs, rng.binomial(pairs, p), replace=False, shuffle=False)
            rows = np.searchsorted(row_starts, chosen, side="right") - 1
            matrix = _metropolis(n, rows + 1, chosen - row_starts[rows])
            if connected_components(matrix, return_labels=False) == 1:
                label = f"er:{n}:{p!r}:{int(seed)}"
                return cls(matrix, label=label.removesuffix(":0"))._parsed_from(label)
        raise ValueError(
            f"all {_ER_ATTEMPTS} draws with n = {n} and p = {p:g} were disconnected; "
            f"p should exceed log(n)/n = {math.log(n) / n:.3g}"
        )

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
        """A file of links or, with a `radius`, a table of positions: see docs/your-data.md.

        `largest` keeps the largest connected component. `two_way` accepts a directed file, and
        takes each of its links to work both ways. A file that can be read in two ways is refused,
        and the message names the option that settles it:

        - `format` is what the file holds, where its ending does not say;
        - `columns` are the two ends, or the coordinates, by name or by number from 0;
        - `header` says whether a table's first row is one;
        - `encoding` is that of the text, if not UTF-8, and `sheet` is a workbook's.
        """
        from cbl.files.networks import read_graph

        how: dict[str, Any] = {"radius": radius, "format": format, "columns": columns}
        how |= {"header": header, "encoding": encoding, "sheet": sheet}
        with reading(path) as file:
            graph = read_graph(file, **how)
            names = graph.names or tuple(map(str, range(1, graph.nodes + 1)))
            matrix = _weights(graph, names, two_way)
            kept = _component(matrix, names, largest, graph.doubt)
            entire = kept.size == graph.nodes
            network = cls(
                matrix if entire else matrix[kept][:, kept],
                graph.names if entire else [names[i] for i in kept],
                file.name,
            )
        places = tuple(np.delete(np.arange(graph.nodes), kept).tolist())
        network.dropped = dropped = Dropped(names[i] for i in places)
        dropped.places, dropped.among = places, graph.nodes
        dropped.ids = tuple((graph.ids or names)[i] for i in places)
        network.ids = graph.ids and tuple(graph.ids[i] for i in kept)
        network.positions = None if graph.positions is None else graph.positions[kept]
        network.summary = _summary(network, graph)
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
        """The network that a label such as torus:100 or er:100:0.2 names, or a file's path.

        The options are those of `read`.
        """
        text = str(text)
        kind = text.strip().lower().split(":")[0]
        if Path(text).is_file() or (kind not in _KINDS and Path(text).suffix[1:].isalpha()):
            return cls.read(text, radius=radius, largest=largest, two_way=two_way, **how)
        if given := [
            name for name, value in {"radius": radius, **how}.items() if value is not None
        ]:
            raise ValueError(f"the option {given[0]} is for a file, and {text!r} is not a file")
        forms = "path:N, ring:N, torus:N, complete:N, er:N:P, er:N:P:SEED, er-log:N, er-sqrt:N"
        match text.strip().lower().split(":"):
            case ["path" | "ring" | "torus" | "complete" as kind, n] if n.isdecimal():
                return getattr(cls, kind)(int(n))
            case ["er", n, p, *seed] if _ER_LABEL.fullmatch(text.strip().lower()):
                return cls.erdos_renyi(int(n), float(p), *map(int, seed))
            case ["er-log" | "er-sqrt" as kind, n] if n.isdecimal():
                size = _nodes(int(n), degree=2).size
                p_er = 2 * math.log(size) / size if kind == "er-log" else 2 / math.sqrt(size)
                network = cls.erdos_renyi(size, min(1.0, p_er))
                network.label = f"{kind}:{size}"
                return network
        raise ValueError(f"unknown network {text!r}. The forms are {forms}, or a file's path")


def _nodes(n: int, degree: float) -> np.ndarray:
    n = whole("n, the number of agents,", n, least=2)
    fits_in_memory(f"a network of {n:,} agents", _BYTES_PER_LINK * n * (degree + 1))
    return np.arange(n)


def _metropolis(n: int, u: np.ndarray, v: np.ndarray) -> sparse.csr_array:
    u, v = u[u != v], v[u != v]
    weights = sparse.csr_array((np.ones(2 * u.size), (np.r_[u, v], np.r_[v, u])), shape=(n, n))
    degrees = np.diff(weights.indptr)
    weights.data = 1 / (1 + np.maximum(degrees.repeat(degrees), degrees[weights.indices]))
    return weights + sparse.diags_array(1 - weights.sum(axis=1), shape=(n, n))


def _weights(graph: Graph, names: Names, two_way: bool) -> sparse.csr_array:
    if graph.nodes < 2:
        raise ValueError(f"a network needs at least 2 agents, got {graph.nodes}")
    if graph.mixing is not None:
        return graph.mixing
    if not two_way and len(one_way := graph.one_way_edges()):
        u, v = one_way[0]
        raise ValueError(
            f"the graph is directed: {names[u]!r} links to {names[v]!r} but not back. If every "
            f"link works both ways, pass two_way=True (--two-way). {graph.doubt}".rstrip(". ")
        )
    return _metropolis(graph.nodes, *graph.edges.T)


def _component(matrix: sparse.csr_array, names: Names, largest: bool, doubt: str) -> np.ndarray:
    """The nodes of the only component, or of the first among the largest if that will do."""
    count, component = connected_components(matrix != 0, directed=False)
    inside = component == np.bincount(component).argmax()
    if count > 1 and not largest:
        outside = listed([names[i] for i in np.flatnonzero(~inside)])
        raise ValueError(
            f"{_disconnected(component)}. Pass largest=True (--largest) to keep the largest, "
            f"without {outside}. {doubt}".rstrip(". ")
        )
    return np.flatnonzero(inside)


def _summary(network: Network, graph: Graph) -> str:
    size = f"{network.agents:,} nodes, {network.links // 2:,} edges"
    if network.dropped:
        size += f" (the largest component, without {len(network.dropped):,} nodes)"
    weights = "any weights in the file were not used"
    if graph.mixing is not None:
        weights = "its entries are the mixing weights"
    return f"Read {network.label}: {size}, from {graph.basis}; {weights}."


def _disconnected(component: np.ndarray) -> str:
    sizes = sorted(np.bincount(component).tolist(), reverse=True)
    parts = f"{len(sizes)} components, of {listed(sizes, 10)} agents"
    return f"the network is disconnected: it has {parts}"


def _mixing_matrix(given: Any) -> sparse.csr_array:
    if sparse.issparse(given) and given.dtype.kind == "c":
        raise ValueError("the matrix must hold real numbers, not complex ones")
    if not sparse.issparse(given):
        given = real_array("the matrix", given, "agent", "agent")
    n = given.shape[0]
    if given.shape != (n, n):
        raise ValueError(f"the matrix must be square, got shape {given.shape}")
    if n < 2:
        raise ValueError(f"a network needs at least 2 agents, got {n}")
    matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ValueError("the matrix holds NaN or infinity")
    if (matrix.data < 0).any():
        i, j = np.unravel_index(matrix.argmin(), matrix.shape)
        raise ValueError(f"the matrix has a negative weight: A[{i}, {j}] = {matrix[i, j]:g}")
    if (asymmetry := abs(matrix - matrix.T)).max() > _TOLERANCE:
        i, j = np.unravel_index(asymmetry.argmax(), matrix.shape)
        raise ValueError(
            f"the matrix is not symmetric: A[{i}, {j}] = {matrix[i, j]:g} "
            f"but A[{j}, {i}] = {matrix[j, i]:g}"
        )
    sums = matrix.sum(axis=1)
    if abs(sums[row := abs(sums - 1).argmax()] - 1) > _TOLERANCE:
        raise ValueError(f"the matrix is not doubly stochastic: row {row} sums to {sums[row]:.12g}")
    if not (diagonal := matrix.diagonal()).all():
        raise ValueError(f"the matrix has a zero on its diagonal, in row {diagonal.argmin()}")
    count, component = connected_components(matrix, connection="strong")  # needs no transpose
    if count > 1:
        raise ValueError(_disconnected(component))
    if asymmetry.nnz or abs(sums - 1).max() > 1e-13:
        # Log-beliefs grow with t, so a weight that is off by 1e-9 would grow with them.
        matrix = (matrix + matrix.T) / 2
        matrix.setdiag(matrix.diagonal() + 1 - matrix.sum(axis=1))
    matrix.data.flags.writeable = False
    return matrix
