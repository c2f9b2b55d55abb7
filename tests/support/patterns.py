"""Finds every regular expression in the source, with the methods that are called on it."""

import ast
import importlib
import re
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("memory", "annotation", "studio")
FLAGS_POSITION = {"compile": 1, "split": 3, "sub": 4, "subn": 4} | dict.fromkeys(
    ("search", "match", "fullmatch", "findall", "finditer"), 2
)
ANY_LITERAL = r"(?:[\s\S](?<!\0\0))"
"""What `re.escape` stands for: it can match any character, and it can fail."""


@cache
def sources():
    paths = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}


def files_with_patterns():
    mention = re.compile(r"^ *(?:import|from) (?:re|regex)\b|\.fullmatch\b", re.MULTILINE)
    return [path for path, source in sources().items() if mention.search(source)]


def names_in(path):
    return vars(importlib.import_module(path.removesuffix(".py").replace("/", ".")))


def patterns_in(source, names):
    """Each as (line, pattern, flags, method). What cannot be followed raises `Unreadable`."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def evaluate(node, within):
        while within in parents and not isinstance(within, ast.FunctionDef):
            within = parents[within]
        return _evaluate(node, names, within)

    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module="re" | "regex") | ast.alias(name="regex"):
                raise Unreadable(node, "write `import re`")
            case ast.alias(name="re", asname=str()):
                raise Unreadable(node, "write `import re`")
            case ast.Attribute(ast.Name("re"), function) if function in FLAGS_POSITION:
                call = parents[node]
                if not isinstance(call, ast.Call) or call.func is not node:
                    raise Unreadable(node, "call it directly")
                pattern, flags = _arguments(call, function, partial(evaluate, within=call))
                methods = _methods(parents[call], tree) if function == "compile" else {function}
                yield from ((node.lineno, pattern, flags, method) for method in methods)
            case ast.Attribute(owner, "fullmatch") if "re" in names:
                # A pattern that is quick to find can be slow to fit to a whole text.
                if isinstance(compiled := evaluate(owner, node), re.Pattern):
                    yield node.lineno, compiled.pattern, compiled.flags, "fullmatch"


class Unreadable(Exception):
    def __init__(self, node, advice):
        super().__init__(f"line {node.lineno}: `{ast.unparse(node)}` cannot be checked: {advice}.")


def _arguments(call, function, evaluate):
    given = [keyword.value for keyword in call.keywords if keyword.arg == "flags"]
    flags = [evaluate(node) for node in given + call.args[FLAGS_POSITION[function] :]]
    return evaluate(call.args[0]), flags[0] if flags else 0


def _methods(statement, tree):
    """A private constant may be used only through `match` and `fullmatch`. Others are searched."""
    match statement:
        case ast.Assign([ast.Name(name)]) if name.startswith("_"):
            uses = sum(isinstance(n, ast.Name) and n.id == name for n in ast.walk(tree)) - 1
            called = [
                node.attr
                for node in ast.walk(tree)
                if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == name
            ]
            if len(called) == uses and {*called} <= {"match", "fullmatch"}:
                return {*called}
    return {"search"}


class _Escapes(ast.NodeTransformer):
    def visit_Call(self, node):
        is_escape = ast.unparse(node.func) == "re.escape"
        return ast.Constant(ANY_LITERAL) if is_escape else self.generic_visit(node)


def _evaluate(node, names, function):
    """An expression's value. A variable that its function sets once stands for that value."""
    expression = ast.fix_missing_locations(ast.Expression(_Escapes().visit(deepcopy(node))))
    try:
        return eval(compile(expression, "<pattern>", "eval"), dict(names))
    except NameError as error:
        values = [
            each.value
            for each in ast.walk(function)
            if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == error.name
        ]
        if len(values) == 1:
            known = names | {error.name: _evaluate(values[0], names, function)}
            return _evaluate(node, known, function)
        advice = f"build it from constants and `re.escape`, or give `{error.name}` an example"
        raise Unreadable(node, advice) from None
