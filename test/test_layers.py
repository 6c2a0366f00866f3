"""Checks the dependencies between the package's top-level modules."""

import ast
import graphlib
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / 'torch_geometric_s3gc'
MAX_ROOT_MODULES = 5

# The root `__init__` may import any subpackage, and none may import it.
PERMITTED_IMPORTS = {
    '__main__': 'cli',
    'cli': 'estimator report demo metrics tables store io utils',
    'report': (
        'estimator cluster metrics tables columns store preprocessing data ops '
        'utils'
    ),
    'estimator': (
        'training cluster nn tables columns store preprocessing runtime data '
        'ops io utils'
    ),
    'training': 'cluster nn sampler preprocessing runtime data ops utils',
    'tables': 'columns store io utils',
    'transforms': 'training preprocessing store runtime data io utils',
    'cluster': 'preprocessing runtime data ops utils',
    'columns': 'preprocessing data utils',
    'preprocessing': 'runtime data ops utils',
    'sampler': 'data ops utils',
    'store': 'data io utils',
    'runtime': 'data io utils',
    'metrics': 'data utils',
    'demo': 'data utils',
    'nn': 'preprocessing data ops utils',
    'data': 'ops utils',
    'io': 'utils',
    'ops': 'utils',
    'utils': '',
}
PERMITTED_READER_IMPORTS = {'readers', 'options', 'id_keys'}


def is_private(name):
    return name.startswith('_') and not name.endswith('__')


def list_imports(tree, package):
    """Yields each import from this package, as a list of path components."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name('.' * node.level + (node.module or ''), package)
            names = [f'{base}.{alias.name}' for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            continue
        for root, *components in (name.split('.') for name in names):
            if root == PACKAGE.name:
                yield components or ['__init__']


def find_private_definitions(tree):
    """Returns the private functions, classes and assigned names in ``tree``."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(getattr(node, 'ctx', None), ast.Store):
            names.add(getattr(node, 'attr', getattr(node, 'id', '')))
    return set(filter(is_private, names))


def find_private_accesses(tree):
    """Returns the private attributes that ``tree`` reads, also by getattr."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case (
                ast.Attribute(attr=name)
                | ast.Call(
                    func=ast.Name('getattr' | 'hasattr'),
                    args=[_, ast.Constant(str(name)), *_],
                )
            ):
                names.add(name)
    return set(filter(is_private, names))


@pytest.fixture(scope='module')
def source_files():
    """The top-level module, path, syntax tree and imports of each file."""
    files = []
    for path in sorted(PACKAGE.rglob('*.py')):
        tree = ast.parse(path.read_bytes())
        package = '.'.join(path.parent.relative_to(PACKAGE.parent).parts)
        relative_path = path.relative_to(PACKAGE)
        module = relative_path.parts[0].removesuffix('.py')
        imports = list(list_imports(tree, package))
        files.append((module, relative_path.as_posix(), tree, imports))
    return files


def test_root_module_count():
    assert len(list(PACKAGE.glob('*.py'))) <= MAX_ROOT_MODULES


def test_permitted_imports_list_every_module(source_files):
    modules = {module for module, *_ in source_files}
    assert modules == {'__init__', *PERMITTED_IMPORTS}


def test_permitted_imports_are_acyclic():
    graph = {key: value.split() for key, value in PERMITTED_IMPORTS.items()}
    order = graphlib.TopologicalSorter(graph).static_order()
    assert set(order) == set(PERMITTED_IMPORTS)


def test_imports_are_permitted(source_files):
    violations = [
        (path, components[0])
        for module, path, _, imports in source_files
        if module != '__init__'
        for components in imports
        if components[0] not in [module, *PERMITTED_IMPORTS[module].split()]
    ]
    assert violations == []


def test_readers_do_not_import_their_callers(source_files):
    violations = [
        (path, components[1])
        for _, path, _, imports in source_files
        if path.startswith('tables/readers/')
        for components in imports
        if components[0] == 'tables'
        and components[1] not in PERMITTED_READER_IMPORTS
    ]
    assert violations == []


def test_private_names_are_not_imported_across_subpackages(source_files):
    violations = [
        (path, '.'.join(components))
        for module, path, _, imports in source_files
        for components in imports
        if components[0] != module and any(map(is_private, components))
    ]
    assert violations == []


def test_private_attributes_are_not_read_across_subpackages(source_files):
    """A private name belongs to the subpackages that define it. Names that
    none defines belong to libraries, such as ``NamedTuple._replace``."""
    owners = defaultdict(set)
    for module, _, tree, _ in source_files:
        for name in find_private_definitions(tree):
            owners[name].add(module)
    violations = [
        (path, name)
        for module, path, tree, _ in source_files
        for name in find_private_accesses(tree)
        if owners[name] and module not in owners[name]
    ]
    assert violations == []


@pytest.mark.parametrize(
    ('source', 'expected'),
    [
        ('from ..cli.output import log_message', ['cli']),
        ('def run():\n    from .. import nn, S3GC', ['nn', 'S3GC']),
        ('if TYPE_CHECKING:\n    import torch_geometric_s3gc.io', ['io']),
        ('import torch_geometric_s3gc as s3gc', ['__init__']),
        ('from .data import x\nfrom torch_geometric import data', ['ops']),
    ],
)
def test_every_import_form_is_detected(source, expected):
    imports = list_imports(ast.parse(source), 'torch_geometric_s3gc.ops')
    assert [components[0] for components in imports] == expected


def test_private_definitions_and_accesses_are_detected():
    tree = ast.parse(
        'class _Model:\n'
        '    def __init__(self, other):\n'
        "        self._state = other._result, getattr(other, '_cache')"
    )
    assert find_private_definitions(tree) == {'_Model', '_state'}
    assert find_private_accesses(tree) == {'_state', '_result', '_cache'}
