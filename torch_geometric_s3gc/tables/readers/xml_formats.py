"""Reads GraphML and GEXF.

NetworkX's readers drop or reject nested graphs, mixed directions and undeclared
keys, and building its graph takes longer than parsing the XML.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...utils.text import quote_value
from .files import InputFile, convert_parser_errors
from .graph_objects import Attributes, GraphRecords

BOOLEANS = {'true': True, 'false': False, '1': True, '0': False}
# The parser of each declared type. Any other type is read as a string.
VALUE_PARSERS: dict[str, Callable[[str], Any]] = {
    'boolean': lambda text: BOOLEANS[text.strip().lower()],
    **dict.fromkeys(['int', 'integer', 'long', 'short', 'byte'], int),
    **dict.fromkeys(['float', 'double'], float),
}
YED_NAMESPACE = '{http://www.yworks.com/xml/graphml}'


class AttributeKey(NamedTuple):
    """The declaration of a node or an edge attribute."""

    name: str
    parse: Callable[[str], Any] = str

    @classmethod
    def from_type(cls, name: str, type_name: str) -> 'AttributeKey':
        return cls(name, VALUE_PARSERS.get(type_name.lower(), str))


def read_graphml(file: InputFile) -> GraphRecords:
    """Merges all top-level and nested graphs into one."""
    content = file.read_bytes()
    with convert_parser_errors(file, 'GraphML'):
        root = _parse_without_namespace(content)
        graphs = list(_iterate_graphs(root))
        if not graphs:
            raise ValueError('it has no <graph> element')
        if any(graph.find('hyperedge') is not None for graph in graphs):
            raise ValueError('hyperedges are not supported')
        nodes, edges = (
            [element for graph in graphs for element in graph.findall(tag)]
            for tag in ('node', 'edge')
        )
        if len(root.findall('graph')) > 1:
            _check_node_ids_are_unique(nodes)
        is_directed = any(
            graph.get('edgedefault') == 'directed' for graph in graphs
        ) or any(edge.get('directed') == 'true' for edge in edges)

        keys, defaults = _read_graphml_keys(root)
        records = GraphRecords(defaults['node'], defaults['edge'], is_directed)
        for node in nodes:
            records.add_node(node.attrib['id'], _read_data(node, keys))
        for edge in edges:
            attributes = _read_data(edge, keys)
            if weight := edge.get('weight'):
                key = keys.get('weight') or AttributeKey('weight')
                attributes[key.name] = key.parse(weight)
            tag = edge.attrib
            records.add_edge(tag['source'], tag['target'], attributes)
    return records


def read_gexf(file: InputFile) -> GraphRecords:
    """Ignores time intervals: a dynamic attribute has its last value."""
    content = file.read_bytes()
    with convert_parser_errors(file, 'GEXF'):
        if (graph := _parse_without_namespace(content).find('graph')) is None:
            raise ValueError('it has no <graph> element')
        node_keys, node_defaults = _read_gexf_keys(graph, 'node')
        edge_keys, edge_defaults = _read_gexf_keys(graph, 'edge')
        edge_keys['weight'] = AttributeKey('weight', float)
        records = GraphRecords(node_defaults, edge_defaults)
        nodes = list(graph.iter('node'))
        has_labels = any(
            node.get('label') not in (None, node.get('id')) for node in nodes
        )
        for node in nodes:
            attributes = _read_attvalues(node, node_keys)
            if has_labels:
                attributes['label'] = node.get('label')
            records.add_node(node.attrib['id'], attributes)
        for edge in graph.iter('edge'):
            attributes, tag = _read_attvalues(edge, edge_keys), edge.attrib
            if 'weight' in tag:
                attributes['weight'] = float(tag['weight'])
            if 'label' in tag:
                attributes['label'] = tag['label']
            records.add_edge(tag['source'], tag['target'], attributes)
    return records


def _parse_without_namespace(content: bytes) -> Element:
    """Removes the namespace of the root element from all tags."""
    root = ElementTree.fromstring(content)
    namespace = root.tag[: root.tag.find('}') + 1]
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
    return root


def _iterate_graphs(parent: Element) -> Iterator[Element]:
    """Yields the graphs in ``parent`` at any depth, except inside ``data``."""
    for child in parent:
        if child.tag == 'graph':
            yield child
        if child.tag in ('graph', 'node', 'edge'):
            yield from _iterate_graphs(child)


def _check_node_ids_are_unique(nodes: list[Element]) -> None:
    ids = set()
    for node in nodes:
        if (node_id := node.get('id')) in ids:
            raise ValueError(
                f'several of its graphs have a node with the id '
                f'{quote_value(node_id)}. Save one graph per file'
            )
        ids.add(node_id)


def _read_graphml_keys(
    root: Element,
) -> tuple[dict[str, AttributeKey], dict[str, Attributes]]:
    """Returns the keys by id, and the defaults of ``'node'`` and ``'edge'``."""
    keys = {}
    defaults: dict[str, Attributes] = {'node': {}, 'edge': {}}
    for element in root.findall('key'):
        key_id = element.get('id', '')
        name = element.get('yfiles.type') or element.get('attr.name') or key_id
        key = AttributeKey.from_type(name, element.get('attr.type', ''))
        keys[key_id] = key
        if default := element.findtext('default'):
            for domain, attributes in defaults.items():
                if element.get('for', 'all') in (domain, 'all'):
                    attributes[name] = key.parse(default)
    return keys, defaults


def _read_data(element: Element, keys: dict[str, AttributeKey]) -> Attributes:
    """An undeclared key is a string that is named by its id."""
    attributes: Attributes = {}
    for data in element.findall('data'):
        if len(data):
            attributes |= _read_yed_graphics(data)
        else:
            key_id = data.get('key', '')
            name, parse = keys.get(key_id) or AttributeKey(key_id)
            attributes[name] = parse(data.text) if data.text else ''
    return attributes


def _read_yed_graphics(data: Element) -> Attributes:
    """Returns the shape, position and label that yEd saves for an element."""
    attributes = {}
    for tag, xml_name, name in (
        ('GenericNode', 'configuration', 'shape_type'),
        ('Geometry', 'x', 'x'),
        ('Geometry', 'y', 'y'),
        ('Shape', 'type', 'shape_type'),
        ('NodeLabel', None, 'label'),
        ('EdgeLabel', None, 'label'),
    ):
        if (child := data.find(f'.//{YED_NAMESPACE}{tag}')) is not None:
            attributes[name] = child.get(xml_name) if xml_name else child.text
    return attributes


def _read_gexf_keys(
    graph: Element, domain: str
) -> tuple[dict[str, AttributeKey], Attributes]:
    """Returns the keys by id and the defaults of ``'node'`` or ``'edge'``."""
    keys, defaults = {}, {}
    for element in graph.findall(f"attributes[@class='{domain}']/attribute"):
        key_id = element.attrib['id']
        name = element.get('title') or key_id
        key = AttributeKey.from_type(name, element.get('type', ''))
        keys[key_id] = key
        if default := element.findtext('default'):
            defaults[name] = key.parse(default)
    return keys, defaults


def _read_attvalues(
    element: Element, keys: dict[str, AttributeKey]
) -> Attributes:
    attributes = {}
    for container in element.findall('attvalues'):
        for attvalue in container:
            name, parse = keys[attvalue.attrib['for']]
            text = attvalue.attrib['value']
            attributes[name] = parse(text) if text else ''
    return attributes
