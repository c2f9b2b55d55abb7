from argparse import ArgumentParser
from typing import Any

from memory.errors import Refused
from studio.accounts.credentials import LOCAL_OWNER, find_user, sign_in_url
from studio.management import base
from studio.serving.address import base_url


class Command(base.Command):
    help = "Print a new sign-in link. It works once, within a day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "name",
            nargs="?",
            default=LOCAL_OWNER,
            metavar="USER",
            help="default: the local owner, who sees every project",
        )

    def run(self, name: str, **options: Any) -> base.Report:
        user = find_user(name)
        if user is None:
            raise Refused(f"There is no user {name!r}. `cuebook token USER --project P` adds one.")
        url = sign_in_url(user, base_url())
        return base.Report({"url": url}, url)
