from argparse import ArgumentParser
from typing import Any

from annotation.models import PivotTest
from annotation.models.pivot_test import SampleCounts
from annotation.pivot_tests.pivots import MarkedPivot, pivots_to_test, tested_pivots
from annotation.pivot_tests.sampling import estimate_sampling
from annotation.selection.filters import filtered_runs
from memory.llm.cost import CostEstimate
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.llm.specs import model_spec
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.pivot_tests import jobs
from studio.pivot_tests.api import PivotTestSerializer, tests_of


class Command(SpendingCommand):
    help = "Sample the agent's next action at each pivot, with its reminder and without."
    kind = jobs.KIND

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--model", default="", metavar="NAME", help="the agent's model; default: the first")
        add("--samples", type=base.positive, metavar="N", help=f"each way; default: {jobs.SAMPLES}")
        add("--temperature", type=float, metavar="T", help=f"default: {jobs.TEMPERATURE:g}")
        add(
            "--judge",
            nargs="?",
            const=True,
            metavar="NAME",
            help="have this model, or the agent's, read every sample that comparison leaves open",
        )
        add("--runs", default="", metavar="FILTER", help="only these, such as batch=nightly")
        add("--every-pivot", action="store_true", help="also pivots that have no reminder")

    def run(self, **options: Any) -> base.Report:
        self.options = options
        return super().run(**options)

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        return estimate_sampling(self._left(), self._choices().samples, bool(options["judge"]))

    def create_job(self, options: dict[str, Any]) -> Job | None:
        if not (left := self._left()):
            return None
        return jobs.sampling_job(self.user, self.project, left, self._choices())

    def report(self, result: dict[str, Any]) -> base.Report:
        job = Job.objects.get(pk=result["job"]) if result else None
        name = model_spec(job.parameters["choices"]["model"] if job else self._choices().model)
        runs = filtered_runs(self.user, self.project, self.options["runs"])
        tests = [t for t in tests_of(tested_pivots(self.user, runs)) if t.model == name.model]
        lines = [
            f"Tested {counted(result.get('tested', 0), 'pivot')}."
            if job
            else "No pivot with a reminder is left to test.",
            *map(_line, tests),
            *result.get("warnings", ()),
        ]
        if failed := result.get("failed", 0):
            lines.append(f"{failed:,} could not be tested. {result['reason']}")
        if any(
            not t.judge and t.with_reminder.unscored + t.without_reminder.unscored for t in tests
        ):
            lines.append("Add --judge to have a model read the unscored samples.")
        data = {"tested": 0, **result, "tests": list(PivotTestSerializer(tests, many=True).data)}
        return base.Report(data, "\n".join(lines), ok=not failed)

    def _choices(self) -> jobs.SamplingChoices:
        model, judge = self.model(self.options["model"]), self.options["judge"]
        temperature = self.options["temperature"]
        return jobs.SamplingChoices(
            model,
            self.options["samples"] or jobs.SAMPLES,
            model if judge is True else self.model(judge) if judge else None,
            jobs.TEMPERATURE if temperature is None else temperature,
        )

    def _left(self) -> list[MarkedPivot]:
        runs = filtered_runs(self.user, self.project, self.options["runs"])
        pivots = pivots_to_test(self.user, runs)
        wanted = [pivot for pivot in pivots if pivot.reminder or self.options["every_pivot"]]
        return jobs.untested(wanted, self._choices())[: self.options["limit"]]


def _line(test: PivotTest) -> str:
    told = f"{_counts(test.with_reminder)} with the reminder, " if test.reminder else ""
    return f"Run {test.run_id}, turn {test.turn}: {told}{_counts(test.without_reminder)} without."


def _counts(counts: SampleCounts) -> str:
    others = {"unscored": counts.unscored, "failed": counts.failed}
    aside = ", ".join(f"{number} {name}" for name, number in others.items() if number)
    return f"{counts.right} of {counts.scored} right" + (f" ({aside})" if aside else "")
