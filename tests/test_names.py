import ast
from collections import defaultdict

from tests.support.patterns import sources

NAMED_BY_DJANGO = {"Command", "DatabaseWrapper", "Migration"}


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for path, source in sources().items():
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef) and node.name not in NAMED_BY_DJANGO:
                files[node.name].append(path)
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
