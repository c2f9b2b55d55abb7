"""Running one of Cuebook's commands in this process."""

import io
import json

from django.core.management import call_command


def command(*arguments):
    """The exit status, and what the command prints with --json."""
    out, status = io.StringIO(), 0
    try:
        call_command(*map(str, arguments), "--json", stdout=out, stderr=io.StringIO())
    except SystemExit as stop:
        status = stop.code
    return status, json.loads(out.getvalue())
