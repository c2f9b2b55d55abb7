"""Every command, flag, route and field that is offered, one to a line."""

import argparse
import re

from django.core.management import get_commands, load_command_class
from drf_spectacular.generators import SchemaGenerator

from studio.management.base import DJANGO_OPTIONS

REQUIRED = " is required"


def offered():
    return {*_commands(), *_routes()}


def _commands():
    for name in (name for name, app in get_commands().items() if app == "studio"):
        command = f"cuebook {name.replace('_', '-')}"
        yield command
        for action in load_command_class("studio", name).create_parser("cuebook", name)._actions:
            if action.dest in DJANGO_OPTIONS or isinstance(action, argparse._HelpAction):
                continue
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"{command}: {flag}"
                yield from (f"{command}: {flag} {choice}" for choice in action.choices or ())
                if action.required and action.nargs != "*":
                    yield f"{command}: {flag}{REQUIRED}"


def _routes():
    schema = SchemaGenerator().get_schema(public=True)
    shapes = schema["components"]["schemas"]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub('{[a-z_]+}', '*', path)}"
            yield route
            yield from (f"{route}: {line}" for line in _operation(operation, shapes))


def _operation(operation, shapes):
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            yield from _fields(f"?{parameter['name']}", parameter["schema"], shapes)
            if parameter.get("required"):
                yield f"?{parameter['name']}{REQUIRED}"
    yield from _fields("body", _json_in(operation.get("requestBody", {})), shapes)
    for status, response in operation["responses"].items():
        answer = _fields(status, _json_in(response), shapes)
        yield from (line for line in answer if not line.endswith(REQUIRED))


def _json_in(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _fields(name, shape, shapes):
    if "$ref" in shape:
        shape = shapes[shape["$ref"].rpartition("/")[2]]
    for part in (*shape.get("allOf", ()), *shape.get("oneOf", ())):
        yield from _fields(name, part, shapes)
    if "items" in shape:
        yield from _fields(f"{name}[]", shape["items"], shapes)
    elif shape.get("type") not in (None, "object"):
        yield f"{name} is {shape['type']}"
    yield from (f"{name} may be {value}" for value in shape.get("enum", ()) if value)
    for field, inner in shape.get("properties", {}).items():
        yield from _fields(f"{name}.{field}", inner, shapes)
    yield from (f"{name}.{field}{REQUIRED}" for field in shape.get("required", ()))
