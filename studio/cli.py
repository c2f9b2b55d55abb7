"""The `cuebook` command."""

import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from studio.system.startup import importing

MAIN_PATH = ("serve", "ingest", "export", "login", "token")
"""Listed first, since they are all that a newcomer needs."""


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    name, *arguments = sys.argv[1:] or ["--help"]
    if name == "--version":
        print(version("cuebook"))
        return
    try:
        with importing():
            django.setup()
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Cuebook cannot start: {error}")

    module = name.replace("-", "_")
    if name in ("-h", "--help", "help") and not arguments:
        print(overview())
    elif module in get_commands() or name == "help":
        execute_from_command_line(["cuebook", module, *arguments])
    else:
        print(f"There is no command {name!r}.\n\n{overview()}", file=sys.stderr)
        sys.exit(2)


def overview() -> str:
    own = sorted(name for name, app in get_commands().items() if app == "studio")
    lines = ["usage: cuebook COMMAND [options]", ""]
    for name in [*MAIN_PATH, *(name for name in own if name not in MAIN_PATH)]:
        summary = load_command_class("studio", name).help.split(". ")[0].rstrip(".")
        lines.append(f"  {name.replace('_', '-'):<12}{summary}")
    lines += ["", "Start with `cuebook serve FOLDER`. Each command explains itself with --help."]
    return "\n".join(lines)
