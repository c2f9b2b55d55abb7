import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from typing import Any

from memory.errors import Refused
from memory.store.access import get_project
from memory.text.storable import storable
from studio.accounts.credentials import find_user, local_owner
from studio.management import base


class Command(base.Command):
    help = "Let a coding agent read runs, and write drafts and answers. It speaks MCP on stdio."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--project", required=True, metavar="P", help="the project's name")
        add("--user", metavar="NAME", help="act with this person's role; default: the local owner")
        add("--model", default="coding agent", metavar="NAME", help="credit what it writes to this")
        add("--no-scrub", action="store_true", help="leave credentials in what the agent reads")

    def run(self, **options: Any) -> base.Report:
        from studio.mcp.server import make_server
        from studio.mcp.tools import Tools

        if options["json"]:
            raise Refused("Standard output carries the protocol. Leave out --json.")
        user = local_owner() if options["user"] is None else find_user(options["user"])
        if user is None:
            raise Refused(f"There is no user named {options['user']!r}.")
        project = get_project(user, options["project"])
        tools = Tools(user, project.slug, storable(options["model"]), not options["no_scrub"])
        # The SDK takes the real standard output, and itself keeps stray prints off it.
        with redirect_stdout(sys.__stdout__):
            make_server(tools).run()
        return base.Report(None, "")
