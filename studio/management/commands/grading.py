import math
from argparse import ArgumentParser
from typing import Any

from msgspec.structs import asdict, replace

from memory.errors import Refused
from memory.grades.settings import PassMark
from memory.store.access import get_project
from memory.store.grading import score_ranges, tools_of
from memory.text.prose import counted
from studio.accounts.credentials import local_owner
from studio.grades.saving import change_grading, with_pass_mark, without_pass_mark
from studio.management import base


class Command(base.Command):
    help = "Show or change which score decides an outcome, and which tools change things."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--project", required=True, metavar="P")
        add("--score", metavar="NAME", help="the score that decides")
        mark = parser.add_mutually_exclusive_group().add_argument
        mark("--at-least", type=float, metavar="N", help="a run succeeds from this mark up")
        mark("--at-most", type=float, metavar="N", help="a run succeeds up to this mark")
        mark("--remove", action="store_true", help="remove the score's pass mark")
        add("--overrule", action="store_true", help="also where the files give a verdict")
        add("--changes", action="append", default=[], metavar="TOOL", help="it changes things")
        add("--reads", action="append", default=[], metavar="TOOL", help="it changes nothing")

    def run(self, **options: Any) -> base.Report:
        owner = local_owner()
        project = get_project(owner, options["project"])
        tools = dict.fromkeys(options["changes"], True) | dict.fromkeys(options["reads"], False)
        grading = replace(project.grading, tools=project.grading.tools | tools)
        score, at_most = options["score"], options["at_most"] is not None
        mark = options["at_most" if at_most else "at_least"]
        if bool(score) != (options["remove"] or (mark is not None and math.isfinite(mark))):
            raise Refused("Give --score together with --at-least N, --at-most N or --remove.")
        if options["remove"]:
            grading = without_pass_mark(grading, score)
        elif score:
            grading = with_pass_mark(grading, PassMark(score, mark, at_most, options["overrule"]))
        changed = change_grading(owner, project, grading) if score or tools else 0

        ranges, effects = score_ranges(project.runs.all()), tools_of(project)
        lines = [f"{counted(changed, 'outcome')} changed."] if score else []
        lines += (f"Score {one.name!r}: {one.lowest:g} to {one.highest:g}" for one in ranges)
        lines += (
            f"A run succeeds if {rule.score!r} is {rule.condition}." for rule in grading.pass_marks
        )
        lines += (
            f"Tool {name!r}: {'changes things' if one.changes else 'only reads'} ({one.source})"
            for name, one in effects.items()
        )
        data = {
            "changed": changed,
            "pass_marks": list(map(asdict, grading.pass_marks)),
            "scores": [one._asdict() for one in ranges],
            "tools": {name: one._asdict() for name, one in effects.items()},
        }
        return base.Report(data, "\n".join(lines))
