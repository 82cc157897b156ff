"""GraphML, GEXF and GML. Only ids, labels, ends and directions are read.

NetworkX's readers stop at attributes that do not count here, and add or drop nodes in silence.
"""

import html
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from cbl.files.graph import Graph
from cbl.files.opening import read_bytes, read_text

MOST_MEGABYTES = 100
_GML_TOKEN = re.compile(r'#[^\n]*|"[^"]*"(?![^\s\]])|[\[\]]|[^\s\[\]"]+|"')


def read_xml(file: Path, encoding: str | None) -> Graph:
    """GraphML or GEXF. The nodes of a nested graph count like any others."""
    # Without `encoding`, the parser takes the one that the file declares.
    data = (
        read_text(file, MOST_MEGABYTES, encoding) if encoding else read_bytes(file, MOST_MEGABYTES)
    )
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(
            f"this is not valid GraphML or GEXF: {error}. If its text is not in the encoding that "
            "it declares, pass encoding= (--encoding)"
        ) from None
    graph = _only(root.findall("{*}graph"))
    keys = [key for key in root.iterfind("{*}key") if key.get("for", "all") in ("node", "all")]
    labels = [
        key.get("id")
        for wanted in ("label", "name")
        for key in keys
        if key.get("attr.name", "").lower() == wanted
    ]
    nodes, edges = [], []
    waiting = [(graph, False)]
    while waiting:
        element, directed = waiting.pop()
        match element.tag.rpartition("}")[2]:
            case "graph":
                default = element.get("edgedefault", element.get("defaultedgetype"))
                directed = directed if default is None else default == "directed"
            case "node":
                nodes.append((_needed(element.attrib, "id", "a node"), _label(element, labels)))
            case "edge":
                own = element.get("directed", element.get("type"))
                one_way = directed if own is None else own.strip() in ("true", "1", "directed")
                edges.append((*_ends(element.attrib), one_way))
            case "hyperedge" | "locator" as tag:
                raise ValueError(f"it has a {tag}, and only plain nodes and edges are read")
            case "nodes" | "edges":
                pass
            case _:
                continue
        waiting += [(child, directed) for child in reversed(element)]
    return Graph.declared(nodes, edges)


def _label(node: ElementTree.Element, keys: list[str | None]) -> str:
    data = {each.get("key"): each.text for each in node.iterfind("{*}data")}
    drawn = (each.text for each in node.iterfind("{*}data//{*}NodeLabel"))  # by yEd
    texts = [node.get("label"), *map(data.get, keys), *drawn]
    return next((text for text in texts if text and text.strip()), "")


def read_gml(file: Path, encoding: str | None) -> Graph:
    top = _gml_lists(read_text(file, MOST_MEGABYTES, encoding))
    graph = _only([value for name, value in top if name == "graph" and isinstance(value, list)])
    directed = ("directed", "1") in graph
    nodes, edges = [], []
    for name, value in graph:
        if name in ("node", "edge") and isinstance(value, list):
            facts = {fact: text for fact, text in value if isinstance(text, str)}
            if any(fact in ("node", "edge", "graph") and fact not in facts for fact, _ in value):
                raise ValueError(f"this is not valid GML: a {name} holds another node or edge")
            if name == "node":
                label = facts.get("label") or facts.get("name", "")
                nodes.append((_needed(facts, "id", "a node"), label))
            else:
                edges.append((*_ends(facts), directed))
    if any(name in ("node", "edge") for name, _ in top):
        raise ValueError("this is not valid GML: a node or an edge stands outside the graph")
    return Graph.declared(nodes, edges)


def _gml_lists(text: str) -> list[tuple[str, Any]]:
    """Pairs of a key and a value, which is text or another such list."""
    open_lists: list[list[tuple[str, Any]]] = [[]]
    name = None
    for found in _GML_TOKEN.finditer(text):
        token = found[0]
        if token.startswith("#"):
            continue
        if name is None and token == "]" and len(open_lists) > 1:
            open_lists.pop()
        elif name is None and token[0] not in '"[]':
            name = token.lower()
        elif name is None or token in ('"', "]"):
            line = text.count("\n", 0, found.start()) + 1
            raise ValueError(f"this is not valid GML: {token:.20} is out of place on line {line}")
        else:
            value = [] if token == "[" else html.unescape(token.strip('"'))
            open_lists[-1].append((name, value))
            if isinstance(value, list):
                open_lists.append(value)
            name = None
    if name is not None or len(open_lists) > 1:
        raise ValueError("this is not valid GML: it ends before a value or a closing bracket")
    return open_lists[0]


def _only(graphs: list[Any]) -> Any:
    if not graphs:
        raise ValueError("it holds no graph")
    if len(graphs) > 1:
        raise ValueError(f"it holds {len(graphs)} graphs: save one graph in each file")
    return graphs[0]


def _needed(facts: dict[str, str], name: str, owner: str) -> str:
    if name not in facts:
        raise ValueError(f"{owner} has no {name}, only {facts!r:.80}")
    return facts[name]


def _ends(facts: dict[str, str]) -> tuple[str, str]:
    return _needed(facts, "source", "an edge"), _needed(facts, "target", "an edge")
