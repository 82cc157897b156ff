"""Each format of network, as libraries write it and as other programs do."""

import gzip
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from saved_as import written
from scipy import sparse
from scipy.io import mmwrite, savemat

from cbl import Network
from cbl.files import matrices, rows

dense, packed = nx.to_numpy_array, nx.to_scipy_sparse_array
NAMED = {
    "a.graphml": nx.write_graphml,
    "a.gexf": nx.write_gexf,
    "a.gml": nx.write_gml,
    "a.net": nx.write_pajek,
    "a.adjlist": nx.write_adjlist,
    "a.edgelist": nx.write_edgelist,
    "weighted.txt": nx.write_weighted_edgelist,
    "edges.csv": lambda g, path: nx.to_pandas_edgelist(g).to_csv(path),
    "edges.tsv": lambda g, path: nx.to_pandas_edgelist(g).to_csv(path, sep="\t", quoting=1),
    "edges.xlsx": lambda g, path: nx.to_pandas_edgelist(g).to_excel(path, index=False),
    "matrix.csv": lambda g, path: nx.to_pandas_adjacency(g).to_csv(path),
    "matrix.xlsx": lambda g, path: nx.to_pandas_adjacency(g).to_excel(path),
}
UNNAMED = {
    "sparse.mtx": lambda g, path: mmwrite(path, packed(g)),
    "general.mtx": lambda g, path: mmwrite(path, packed(g), field="pattern", symmetry="general"),
    "dense.mtx": lambda g, path: mmwrite(path, dense(g)),
    "sparse.mat": lambda g, path: savemat(path, {"P": {"A": packed(g)}}, do_compression=True),
    "dense.mat": lambda g, path: savemat(path, {"A": dense(g) > 0, "n": len(g)}),
    "matrix.txt": lambda g, path: np.savetxt(path, dense(g)),
}


def links(network):
    names = network.names or range(network.agents)
    pairs = zip(*network.matrix.nonzero(), strict=True)
    return {(str(names[i]), str(names[j])) for i, j in pairs if i != j}


SPELLINGS = ["{}", "{}0", "node{}", "Zürich-{}", "a-longer-name.{}"]


@pytest.mark.parametrize("name", NAMED | UNNAMED)
def test_random_graphs_come_back_exactly(tmp_path, name):
    for seed in range(2 if name.endswith(".mat") else 20):  # each of those starts a process
        round_trip(tmp_path, name, seed, SPELLINGS[seed % 5], compressed=seed % 2)


def round_trip(folder, name, seed, spelling, compressed):
    rng, path = np.random.default_rng(seed), folder / name
    n = int(rng.integers(3, 15))
    graph = nx.compose(nx.random_labeled_tree(n, seed=seed), nx.gnp_random_graph(n, 0.2, seed))
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.1, 9) for edge in graph.edges}, "weight")
    if name in NAMED:
        graph = nx.relabel_nodes(
            graph, dict(enumerate(map(spelling.format, 1 + rng.permutation(n))))
        )
    (NAMED | UNNAMED)[name](graph, path)
    if compressed:
        data, path = path.read_bytes(), path.with_name(f"{name}.gz")
        path.write_bytes(gzip.compress(data))
    network, expected = Network.read(path), Network.from_graph(graph)
    assert (network.agents, links(network)) == (n, links(expected))


def graphml(inside, keys=""):
    return f'<graphml>{keys}<graph edgedefault="undirected">{inside}</graph></graphml>'


NODES = '<node id="1"/><node id="2"/><node id="3"/>'
EDGES = '<edge source="1" target="2"/><edge source="2" target="3"/>'
GML = "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 ] {} ]"
MTX = "%%MatrixMarket matrix "


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        (
            "graphml",
            graphml(f'<node id="1"><graph><node id="2"/><node id="3"/></graph></node>{EDGES}'),
        ),
        ("graphml", graphml(NODES + EDGES, '<key id="w" attr.type="double"><default/></key>')),
        (
            "graphml",
            graphml(
                NODES.replace("/>", '><data key="k"> n/a </data></node>') + EDGES,
                '<key id="k" for="node" attr.name="alive" attr.type="boolean"/>',
            ),
        ),
        ("gexf", f"<gexf><graph><nodes>{NODES}</nodes><edges>{EDGES}</edges></graph></gexf>"),
        ("gml", GML.format('# a 19" rack\nedge [ source 2 target 3 ]\ncomment "done"')),
        ("gml", GML.format('edge [ source 2 target 3 loss 1e-5 x-y NaN note "a\n]" ]')),
        ("net", "% a path\n*Vertices 3\n*Arcs\n1 2\n2 1\n*Edges\n2 3 0.5 c Red\n"),
        ("net", '*Network p\n*Vertices 3\n1 "1"\n*Edgeslist\n2 1 3\n'),
        ("net", "*Vertices 3\n*Matrix\n0 1 0\n1 0 1\n0 1 0\n"),
        ("adjlist", "1: 2\n2: 1 3\n3:\n"),
        ("adjlist", "2,1,3\n1\n3\n"),
        ("sif", "2 pp 1 3\n1\n"),
        ("mtx", MTX + "coordinate pattern symmetric\n3 3 2\n2 1\n3 2 "),
        ("mtx", MTX + "coordinate pattern symmetric\r\n% note\r\n3 3 2\r\n2 1\r\n3 2\r"),
        ("mtx", MTX + "array real skew-symmetric\n3 3\n1\n0\n-2\n"),
    ],
)
def test_a_path_as_other_programs_write_it(tmp_path, ending, text):
    network = Network.read(written(tmp_path, text, f"net.{ending}"))
    assert network.names in (None, ("1", "2", "3"))
    assert network.degrees.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("ending", "text", "cause"),
    [
        ("graphml", graphml(f"{NODES}{EDGES}</graph><graph>"), "holds 2 graphs"),
        ("graphml", graphml(NODES + EDGES.replace("3", "4")), "ends at '4', and no node has"),
        ("graphml", graphml(NODES + NODES + EDGES), "two nodes have the id '1'"),
        ("graphml", graphml(f"{NODES}{EDGES}<hyperedge/>"), "hyperedge"),
        ("graphml", graphml(NODES + EDGES.replace("/>", ' directed="true"/>', 1)), "'1' links to"),
        (
            "gexf",
            f'<gexf><graph defaultedgetype="directed">{NODES}{EDGES}</graph></gexf>',
            "two_way",
        ),
        ("gml", GML.format("edge [ source 2 target 4 ]"), "ends at '4'"),
        ("gml", GML.format("] graph ["), "holds 2 graphs"),
        ("gml", GML.format('label "19" rack" edge [ source 2 target 3 ] x "a"b"'), "out of place"),
        ("net", "*Vertices 2\n*Edges\n1 3\n", "ends at '3'"),
        ("net", "*Vertices 2\n*Arcs\n1 2\n", "two_way"),
        ("net", "*Vertices 99999999999\n", "the limit is"),
        ("net", "1 2\n", "format='edges'"),
        ("adjlist", "2 1\n1 2\n2 1\n", "lines 1 and 3 both start with '2'"),
        ("mtx", "3 3 2\n2 1\n3 2\n", "format='edges', header=True"),
        ("mtx", MTX + "array real symmetric\n2 5\n" + "1\n" * 9, "must be square"),
        ("mtx", MTX + "coordinate pattern general\n3 3 3\n1 2\n2 1\n", "promise 3 entries"),
        ("mtx", MTX + "coordinate pattern symmetric\n3 3 1\n1 0\n", "the index 0"),
        ("mtx", MTX + "coordinate real symmetric\n2 2 1\n2 1 0,5\n", "'0,5'"),
        ("mat", "0 1\n1 0\n", "not a whole MATLAB file"),
        ("xlsx", "PK", "not a whole Excel workbook"),
        ("txt.gz", "1 2\n", "not a whole gzip file"),
    ],
)
def test_nothing_is_dropped_or_invented(tmp_path, ending, text, cause):
    with pytest.raises(ValueError, match=cause):
        Network.read(written(tmp_path, text, f"net.{ending}"))


def test_fortran_exponents(tmp_path):
    text = MTX + "array real symmetric\n2 2\n7.5D-01\n2.5D-01\n7.5d-01\n"
    matrix = Network.read(written(tmp_path, text, "net.mtx")).matrix
    assert matrix.toarray().tolist() == [[0.75, 0.25], [0.25, 0.75]]


def test_two_matrices_or_sheets_are_not_chosen_between(tmp_path):
    savemat(tmp_path / "net.mat", {"A": 1 - np.eye(3), "B": sparse.eye_array(3).tocsc()})
    with pytest.raises(ValueError, match="2 square matrices, among 'A', 'B'"):
        Network.read(tmp_path / "net.mat")
    with pd.ExcelWriter(tmp_path / "net.xlsx") as book:
        for name, n in (("old", 3), ("new", 4)):
            nx.to_pandas_edgelist(nx.path_graph(n)).to_excel(book, sheet_name=name)
    with pytest.raises(ValueError, match=r"sheets 'old', 'new'.*sheet="):
        Network.read(tmp_path / "net.xlsx")
    assert Network.read(tmp_path / "net.xlsx", sheet="new").agents == 4


def test_a_damaged_matlab_file_does_not_end_the_process(tmp_path):
    savemat(tmp_path / "net.mat", {"A": 1 - np.eye(3)})
    data = bytearray((tmp_path / "net.mat").read_bytes())
    data[-80] = 0  # the type of the nine entries
    (tmp_path / "net.mat").write_bytes(data)
    with pytest.raises(ValueError, match="not a whole MATLAB file"):
        Network.read(tmp_path / "net.mat")


def test_a_formula_without_a_value_is_not_an_empty_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], ["=B1", "=A1"]):
        book.active.append(row)
    book.save(tmp_path / "net.xlsx")
    with pytest.raises(ValueError, match="A2 holds a formula that was never computed"):
        Network.read(tmp_path / "net.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.gml", "a.graphml", "a.net", "a.adjlist"])
def test_the_encoding_is_passed_on(tmp_path, name):
    text = {
        "a.gml": 'graph [ node [ id 1 label "é" ] node [ id 2 ] edge [ source 1 target 2 ] ]',
        "a.graphml": graphml('<node id="é"/><node id="2"/><edge source="é" target="2"/>'),
        "a.net": '*Vertices 2\n1 "é"\n*Edges\n1 2\n',
    }.get(name, "é,2\n")
    (tmp_path / name).write_text(text, encoding="cp1252")
    with pytest.raises(ValueError, match="encoding"):
        Network.read(tmp_path / name)
    assert Network.read(tmp_path / name, encoding="cp1252").names == ("é", "2")


def test_limits_apply_to_the_unpacked_size(tmp_path, monkeypatch):
    for module in (rows, matrices):
        monkeypatch.setattr(module, "MOST_MEGABYTES", 1)
    (tmp_path / "net.txt.gz").write_bytes(gzip.compress(b"1 2\n" * 300_000))
    savemat(tmp_path / "net.mat", {"A": np.ones((500, 500))}, do_compression=True)
    with zipfile.ZipFile(tmp_path / "net.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    for name in ("net.txt.gz", "net.mat", "net.xlsx"):
        assert (tmp_path / name).stat().st_size < 10_000
        with pytest.raises(ValueError, match=r"limit.* 1 MB"):
            Network.read(tmp_path / name)
