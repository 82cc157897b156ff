import re

import networkx as nx
import numpy as np
import pytest
import scipy.io
from saved_as import WAYS, written

from cbl import Network
from cbl.files import rows

KITE = [("hall", "Zürich"), ("Zürich", "lab 2"), ("lab 2", "hall"), ("lab 2", "roof")]
EDGES = "source,target,weight\n" + "".join(f"{u},{v},1.5\n" for u, v in KITE)
POSITIONS = "name,x,y\nhall,0.1,0\nlab,0.4,0\nroof,0.4,0.3\nshed,0.7,0.3\n"


def edges_of(network):
    names = network.names or range(network.agents)
    pairs = zip(*network.matrix.nonzero(), strict=True)
    return {frozenset((names[i], names[j])) for i, j in pairs if i != j}


def as_set(edges):
    return set(map(frozenset, edges))


@pytest.mark.parametrize("way", WAYS)
def test_edge_list_however_saved(tmp_path, way):
    network = Network.read(written(tmp_path, WAYS[way](EDGES)))
    assert network.fingerprint == Network.from_graph(nx.Graph(KITE)).fingerprint


@pytest.mark.parametrize("way", WAYS)
def test_positions_however_saved(tmp_path, way):
    network = Network.read(written(tmp_path, WAYS[way](POSITIONS)), radius=0.3)
    assert edges_of(network) == as_set([("hall", "lab"), ("lab", "roof"), ("roof", "shed")])
    assert network.positions[2].tolist() == [0.4, 0.3]


@pytest.mark.parametrize(
    "text",
    [
        "10 2\n2 1\n1 3\n",
        "  10   2\n   2   1\n   1   3\n",
        "#Nodes: 4\n% a comment\n10\t2\n2\t1\n1\t3\n",
        "10 2 {}\n2 1 {'weight': 3, 'colour': 'red'}\n1 3 {}\n",
        "10 2 0.5\n2 1\n1 3 # the long one\n",
        "10,2\n2,10\n2,1\n2,1\n1,1\n1,3\n",
        "left,right\n10,2\n2,1\n1,3\n",
        "Links of the lab\nleft right\n10 2\n2 1\n1 3\n",
        ",source,target\n0,10,2\n1,2,1\n2,1,3\n",
        "FromNodeId\tToNodeId\n10.0\t2\n2.0\t1\n1.0\t3\n",
        "1.000e+01 2.000e+00\n2.000e+00 1.000e+00\n1.000e+00 3.000e+00\n",
        "10 2 7\n2 1 7\n1 3 7\n",
    ],
)
def test_numbered_nodes_come_in_order(tmp_path, text):
    network = Network.read(written(tmp_path, text))
    assert network.names == ("1", "2", "3", "10")
    assert edges_of(network) == as_set([("10", "2"), ("2", "1"), ("1", "3")])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b\nb,c\n", "a b c"),
        ("u,v\nv,w\n", "u v w"),
        ("u,v\nhall,lab\n", "hall lab"),
        ("node1,node2\nnode2,node3\n", "node1 node2 node3"),
        ("Node 1,Node 2\nhall,lab\n", "hall lab"),
        ("hub,1\n1,2\n", "hub 1 2"),
        ("NA,ZA\nZA,007\n", "NA ZA 007"),
        ('"#1",b\nb,"#2"\n', "#1 b #2"),
        ("0 1 2\n1 2 3\n2 3 4\n", "0 1 2 3"),
    ],
)
def test_a_header_is_told_from_an_edge(tmp_path, text, names):
    assert Network.read(written(tmp_path, text)).names == tuple(names.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("source,target\n", "no rows"),
        ("a,b\nc,d\nd,e\n", "2 components, of 3, 2 agents.*largest=True.*'a', 'b'.*line 1"),
        ("a,b\nstart,end\nb,c\n", "2 components"),
        ("source\ttarget\n1\t2\t5\n2\t3\t7\n", "line 2 has more cells than the header"),
        ("a--b\nb--c\n", "line 1 has only 'a--b'"),
        ("(0, 0) (0, 1) {}\n(0, 1) (1, 1) {}\n", "part of a name"),
        ("name,a,b\na,0,1\nbb,1,0\n", "only the rows have 'bb'"),
        ("a,b\nb\nb,c\n", "line 2 has only 'b'"),
        ("source,target\na,b\nB,c\n", "line 3.*'B' differs from 'b'"),
        (",2\n2,3\n3,4\n", "line 1, cell 1: the node is missing"),
        ("a b c\nb c\n", "one edge a line"),
        ("1,2\n2,3\nTotal,5\n", "line 3 is a row of totals"),
        ("1,2\nNaN,3\n2,3\n", "line 2.*'NaN'"),
        ("a,b\n#REF!,c\nb,c\n", "line 2.*'#REF!'"),
        ("#1,b\nb,#1\n", "'#1', and may be a comment"),
        ("source,target\na,b\nb.,c\n", "line 3.*'b.' differs from 'b'"),
        ("source,target\na,b\n#1,b\n", "line 3 starts with '#1', and may be a comment"),
        ("a,b\n#tag,b\n", "line 2 starts with '#tag', and may be a comment"),
        ("1,2\n2,3 # long\n", "may be the node '3' and a comment"),
        (",a,b,c\na,0,1,1\nbb,1,0,1\nc,1,1,0\n", "columns have 'b'; only the rows have 'bb'"),
        (",a,b,c\na,0,1,1\nb,1,0,1\n", "only the columns have 'c'"),
        (",a,b,c\na,0,1,1\nb,1,0,x\nc,1,1,0\n", "line 3, column 'c': 'x' is not a number"),
        ("0,1,0\n1,0,\n0,1,0\n", "line 2, cell 3: an entry is missing"),
        (".5,.5,0\n.5,.25,.25\n0,.25,.57\n", "row 2 sums to 0.82"),
        ('a,"b\nb,c\n', "quotation mark"),
        (POSITIONS, "give a radius"),
        ("1 0.5 2\n2 1.5 2\n", "give a radius"),
        ("0,1,1\n1,0,1\n1,1,0\n0,1,0\n", "looks like a matrix"),
        ("0,1,0\n0,0,1\n1,0,0\n", "directed"),
        ("a,a\n", "at least 2 agents"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{cause}"):
        Network.read(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "radius", "cause"),
    [
        (POSITIONS, 0.2, "4 components.*larger radius"),
        (POSITIONS, -1, "radius must be"),
        (POSITIONS + "lab,1,1\n", 1, "'lab' is on lines 3 and 6"),
        (POSITIONS + "yard,1,?\n", 1, "line 6, column 'y'"),
        (POSITIONS + "yard,1,5,2\n", 1, "line 6 has more cells"),
        ("name;x;y\na;1,234;0\nb;2;0\n", 1, "'1,234' may be a decimal or thousands"),
        ("name;x;y\na;1.234;0\nb;2,5;0\n", 1, "'1.234' may be a decimal or thousands"),
        ("a 0 0 7\nb 1 0 9\n", 1, "put a header"),
        ("a 0 ?\nb 1 0\nc 1 1\n", 1, "put a header"),
    ],
)
def test_bad_positions(tmp_path, text, radius, cause):
    with pytest.raises(ValueError, match=cause):
        Network.read(written(tmp_path, text), radius=radius)


def test_other_layouts_of_positions(tmp_path):
    def read(text, radius):
        return Network.read(written(tmp_path, text), radius=radius)

    assert read("2 1 0\n1 0 0\n3 2.5 0\n", 1.5).degrees.tolist() == [1, 2, 1]
    assert read("0 0\n1 0\n2.5 0\n", 1.5).names is None
    assert read("id x_m y_m z_m\na 0 0 0\nb 0 0 1\nc 0 0 2\n", 1).links == 4
    across_the_date_line = "site,lat,lon\na,0,179.5\nb,0,-179.5\n"  # one degree is 111.2 km
    assert read(across_the_date_line, 112).links == 2
    with pytest.raises(ValueError, match="disconnected"):
        read(across_the_date_line, 111)


def test_the_largest_component(tmp_path):
    network = Network.read(written(tmp_path, "a,b\nc,d\nd,e\n"), largest=True)
    assert (network.names, network.dropped) == (("c", "d", "e"), ("a", "b"))
    assert (network.matrix != Network.path(3).matrix).nnz == 0


@pytest.mark.parametrize(
    ("write", "name"), [(nx.write_graphml, "a.graphml"), (nx.write_gml, "A.GML")]
)
def test_markup(tmp_path, write, name):
    path = tmp_path / name
    write(nx.MultiGraph([*KITE, KITE[0], ("roof", "roof")]), path)
    assert edges_of(Network.read(path)) == as_set(KITE)
    write(nx.Graph(KITE).to_directed(), path)
    assert edges_of(Network.read(path)) == as_set(KITE)
    write(nx.DiGraph(KITE), path)
    with pytest.raises(ValueError, match=r"directed: 'hall' links to 'Zürich'.*two_way"):
        Network.read(path)
    assert edges_of(Network.read(path, two_way=True)) == as_set(KITE)
    with pytest.raises(ValueError, match="radius is for a table"):
        Network.read(path, radius=1)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="not valid G"):
        Network.read(path)


def test_gml_with_repeated_labels_and_undeclared_repeated_edges(tmp_path):
    text = """Creator "someone"
    graph [
      node [ id 0 label "Genève" ] node [ id 1 label "None" ] node [ id 2 label "None" ]
      edge [ source 0 target 1 ] edge [ source 1 target 0 ] edge [ source 1 target 2 ]
    ]"""
    network = Network.read(written(tmp_path, text, "net.gml"))
    assert (network.names, network.ids) == (("Genève", "None (1)", "None (2)"), ("0", "1", "2"))
    assert network.degrees.tolist() == [1, 2, 1]


def test_matrices(tmp_path):
    graph, path = nx.path_graph(4), tmp_path / "net.mtx"
    lazy = (np.eye(4) + Network.path(4).matrix.toarray()) / 2
    scipy.io.mmwrite(path, 3 * nx.to_scipy_sparse_array(graph))
    assert Network.read(path).fingerprint == Network.path(4).fingerprint
    scipy.io.mmwrite(path, lazy)
    np.testing.assert_allclose(Network.read(path).matrix.toarray(), lazy)
    np.savetxt(tmp_path / "lazy.txt", lazy)
    np.testing.assert_allclose(Network.read(tmp_path / "lazy.txt").matrix.toarray(), lazy)
    for index in (True, False):
        nx.to_pandas_adjacency(graph).to_csv(tmp_path / "net.csv", index=index)
        assert edges_of(Network.read(tmp_path / "net.csv")) == as_set(["01", "12", "23"])


def test_limits(tmp_path, monkeypatch):
    huge = "%%MatrixMarket matrix coordinate pattern symmetric\n2000000000 2000000000 1\n2 1\n"
    with pytest.raises(ValueError, match="the limit is 10,000,000"):
        Network.read(written(tmp_path, huge, "net.mtx"))
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(300_000_000)
    with pytest.raises(ValueError, match="300 MB, and the limit is 250 MB"):
        Network.read(tmp_path / "long.csv")
    monkeypatch.setattr(rows, "MOST_CELLS", 10)
    with pytest.raises(ValueError, match="more cells than the limit"):
        Network.read(written(tmp_path, EDGES))


def test_files_that_are_not_text(tmp_path):
    (tmp_path / "net.csv").write_bytes(EDGES.encode("cp1252"))
    with pytest.raises(ValueError, match="save the file as UTF-8"):
        Network.read(tmp_path / "net.csv")
    with pytest.raises(ValueError, match="save the table as CSV"):
        Network.read(written(tmp_path, "PK", "net.xls"))
    with pytest.raises(FileNotFoundError, match=r"absent\.gml"):
        Network.parse(str(tmp_path / "absent.gml"))


def test_origin_makes_the_network_again(tmp_path):
    network = Network.parse(str(written(tmp_path, POSITIONS)), radius=0.5)
    recipe = network.origin
    assert recipe.pop("fingerprint") == Network.parse(**recipe).fingerprint


@pytest.mark.parametrize("way", WAYS)
def test_a_matrix_however_saved(tmp_path, way):
    text = nx.to_pandas_adjacency(nx.Graph(KITE)).to_csv(index_label="room")
    network = Network.read(written(tmp_path, WAYS[way](text)))
    assert edges_of(network) == as_set(KITE)


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\nc,0,1,0\na,0,1,0\nb,1,0,1\n",
        ",a,b,c\na,,2,\nb,2,,3\nc,,3,\n",
        "a b c\na 0 1 0\nb 1 0 1\nc 0 1 0\n",
        ",a,b,c\na,-,TRUE,FALSE\nb,TRUE,-,TRUE\nc,FALSE,TRUE,-\n",
        "a,0,1,0\nb,1,0,1\nc,0,1,0\n",
        '"","a","b","c"\n"1",0,1,0\n"2",1,0,1\n"3",0,1,0\n',
        "start,end,source,target\n0,10,a,b\n10,20,b,c\n",
        "source,from,to\nsurvey,a,b\nmap,b,c\n",
        "valid_from,valid_to,node1,node2\n1,2,a,b\n2,3,b,c\n",
        "# time source target\n1 a b\n2 b c\n",
        "person,friend,weight\na,b,3\nb,c,1\n",
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n',
        "Source,Target,Type\na,b,Undirected\nb,c,Directed\nc,b,Directed\n",
        "% sym\na b friend\nb c friend\n",
    ],
)
def test_other_layouts_of_a_path(tmp_path, text):
    assert edges_of(Network.read(written(tmp_path, text))) == as_set(["ab", "bc"])


RING = "12 23 34 41"


@pytest.mark.parametrize(
    ("text", "advice", "edges"),
    [
        ("20 1 2\n20 2 3\n40 3 4\n60 4 1\n", {"columns": (1, 2)}, RING),
        ("1 1 2\n1 2 3\n2 3 4\n2 4 1\n", {"columns": (1, 2)}, RING),
        ("2020-01-01,1,2\n2020-01-02,2,3\n", {"columns": (1, 2)}, "12 23"),
        (",0,1\n0,1,2\n1,2,3\n2,3,4\n3,4,1\n", {"columns": (1, 2)}, RING),
        ("id,p,q\n5,1,2\n6,2,3\n", {"columns": ("p", "q")}, "12 23"),
        ("a likes b\nb knows c\n", {"columns": (0, 2)}, "ab bc"),
        ("e 1 2\ne 2 3\n", {"columns": (1, 2)}, "12 23"),
        ("3 2\n1 2\n2 1\n1 3\n3 1\n", {"header": True}, "12 13"),
        ("from,to,directed\na,b,TRUE\n", {"two_way": True}, "ab"),
        ("1 -- 2\n3 -- 2\n", {"columns": (0, 2)}, "12 23"),
        ("p,q,start,end\na,b,1,2\nb,c,2,3\n", {"columns": ("p", "q")}, "ab bc"),
        ("4 4\n1 2\n2 3\n3 4\n4 1\n", {"header": True}, RING),
        ("4 4 4\n1 2\n2 3\n3 4\n4 1\n", {"header": True}, RING),
        ("4\n1 2\n2 3\n3 4\n4 1\n", {"header": True}, RING),
        ("Graph 1\n1 2\n2 3\n3 4\n4 1\n", {"header": True}, RING),
        ("p,q\na,b\nb,c\n", {"header": True}, "ab bc"),
        ("3 2\n2 1\n1 0\n", {"header": False}, "32 21 10"),
        ("from,to\nto,a\n", {"header": False}, [("from", "to"), ("to", "a")]),
        ("0,1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", {"header": True}, "12 23"),
        ("1 2 4\n2 1 3\n3 2 4\n4 3 1\n", {"format": "adjlist"}, RING),
        ("1 2 4\n2 3\n3 4\n4\n", {"format": "adjlist"}, RING),
        ("1 2 5 6\n2 3 5 7\n3 4 8 9\n4 1 5 5\n", {"format": "edges"}, RING),
        ("*Vertices 2\n*Edges\n1 2\n", {"format": "pajek"}, "12"),
        ("% asym positive\n1 2\n2 3\n", {"two_way": True}, "12 23"),
        ("# Directed graph: a.txt\n# FromNodeId\tToNodeId\n1\t2\n", {"two_way": True}, "12"),
        ("Source,Target,Type\na,b,Undirected\nb,c,Directed\n", {"two_way": True}, "ab bc"),
    ],
)
def test_what_is_unclear_is_refused_with_advice_that_works(tmp_path, text, advice, edges):
    path, ((option, value),) = written(tmp_path, text), advice.items()
    with pytest.raises(ValueError, match=re.escape(f"{option}={value!r}")):
        Network.read(path)
    expected = edges.split() if isinstance(edges, str) else edges
    assert edges_of(Network.read(path, **advice)) == as_set(expected)


def test_a_bipartite_list_has_two_sets_of_nodes(tmp_path):
    network = Network.read(written(tmp_path, "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n"))
    sides = [("left 1", "right 1"), ("left 1", "right 2"), ("left 2", "right 2")]
    assert edges_of(network) == as_set(sides)


@pytest.mark.parametrize(
    "header",
    ["id,vel_x,vel_y,x,y", "id,z_score,t,x_m,y_m", "# id,valid,t,x,y", "ID,a,b,tag x,tag y"],
)
def test_exact_names_of_coordinates_come_first(tmp_path, header):
    path = written(tmp_path, f"{header}\na,9,0,0,0\nb,0,9,4,0\nc,9,1,8,0\n")
    options = {}
    if "tag" in header:
        with pytest.raises(ValueError, match=r"columns=\('tag x', 'tag y'\) or columns=\('a', 'b'"):
            Network.read(path, radius=5)
        options = {"columns": ["tag x", "tag y"]}
    assert edges_of(Network.read(path, radius=5, **options)) == as_set(["ab", "bc"])


def test_bare_degrees(tmp_path):
    path = written(tmp_path, "a,60.00,11.50\nb,60.00,11.52\nc,60.00,11.54\n")  # 1.11 km apart
    with pytest.raises(ValueError, match=r"format='plane', or format='degrees'"):
        Network.read(path, radius=1.5)
    assert edges_of(Network.read(path, radius=1.5, format="degrees")) == as_set(["ab", "bc"])
    assert Network.read(path, radius=1.5, format="plane").links == 6
    with pytest.raises(ValueError, match="disconnected"):
        Network.read(path, radius=1.5, format="degrees", columns=(2, 1))
    path = written(tmp_path, "name,y,x\n" + path.read_text())
    for columns in (None, ("y", "x")):
        assert Network.read(path, radius=1.5, format="degrees", columns=columns).links == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "csv"}, "format must be one of"),
        ({"format": "degrees"}, "a radius goes with"),
        ({"columns": "ab"}, "columns must list"),
        ({"columns": (0, 0)}, "need two columns"),
        ({"columns": (0, 3)}, "column 3 is empty or absent"),
        ({"columns": ("source", "sink")}, "no header has a column for 'sink'"),
        ({"header": "yes"}, "True or False"),
        ({"encoding": "latin-99"}, "no text encoding called"),
        ({"sheet": "Links"}, "is for an Excel workbook"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        Network.read(written(tmp_path, EDGES), **options)


@pytest.mark.parametrize("separator", ",\t ")
def test_the_quick_split_equals_the_csv_module(monkeypatch, separator):
    monkeypatch.setattr(rows, "_BLOCK", 20)
    rng, pieces = np.random.default_rng(0), ["a", "é", "1234567", " ", "\n", separator, separator]
    for few in range(0, 60, 2):
        monkeypatch.setattr(rows, "_FEW", few)
        text = "x" + "".join(rng.choice(pieces, 80))
        plain, quoted = (rows.split(each, separator) for each in (text, f'"x"{separator}' + text))
        assert plain.texts[plain.codes].tolist() == quoted.texts[quoted.codes].tolist()[1:]
        assert plain.lines.tolist() == quoted.lines.tolist()
        assert plain.lengths.tolist() == [quoted.lengths[0] - 1, *quoted.lengths[1:]]


@pytest.mark.parametrize(
    "text", [",a,b\n,b,c\n,c,d\n", "1\t\t2\n2\t\t3\n3\t\t4\n", "g h\nh i\ni j\n"], ids=repr
)
def test_an_empty_column_or_a_last_edge_like_a_header_changes_nothing(tmp_path, text):
    (file := tmp_path / "path.txt").write_text(text)
    assert Network.read(file).degrees.tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize(("text", "radius"), [(",north,south,east\n", None), ("name,x,y\n", 1)])
def test_a_header_alone_is_called_that(tmp_path, text, radius):
    (file := tmp_path / "header.csv").write_text(text)
    with pytest.raises(ValueError, match="no rows below the header"):
        Network.read(file, radius=radius)
