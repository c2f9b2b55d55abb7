from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from memory.store.access import role_in
from memory.store.models import Role
from memory.store.projects import ensure_project
from studio.accounts.credentials import ensure_user, issue_token, local_owner
from studio.management import base
from studio.people.members import change_role


class Command(base.Command):
    help = "Print a new API token. Creates the user, the project and the membership if need be."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="USER")
        parser.add_argument("--project", required=True, metavar="P")
        parser.add_argument(
            "--role", choices=Role.values, help="default: the role they have, or else reviewer"
        )

    @transaction.atomic
    def run(self, name: str, project: str, role: str | None, **options: Any) -> base.Report:
        user = ensure_user(name)
        found, _ = ensure_project(project)
        given = Role(role or role_in(user, found) or Role.REVIEWER)
        member, _ = found.members.get_or_create(user=user, defaults={"role": given})
        if role_in(user, found) != given:
            change_role(local_owner(), member, given)
        token = issue_token(user, "from the command line")
        data = {"token": token, "user": user.username, "project": found.slug, "role": given.value}
        return base.Report(data, token)
