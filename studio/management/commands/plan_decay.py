from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User

from memory.errors import Refused
from memory.plans.local_model import require_installed
from memory.plans.measuring import Options
from memory.plans.probe import Probe
from memory.plans.text import describe
from memory.store.access import get_project
from memory.store.models import Project
from studio.accounts.credentials import local_owner
from studio.jobs import queue
from studio.llm.specs import file_model, model_spec
from studio.management import base
from studio.management.spending import RequestFiles
from studio.plans.access import get_measurement
from studio.plans.jobs import JUDGING_JOB, judging_job, measuring_job
from studio.plans.models import PlanMeasurement
from studio.plans.report import deviations_in, report


def distance(text: str) -> float:
    if not 0 < (value := float(text)) < 2:
        raise ArgumentTypeError("must be a cosine distance, between 0 and 2")
    return value


class Command(base.Command):
    help = "Measure how fast each run's plan fades from a local model's hidden state."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--project", required=True, metavar="P")
        add("--model", required=True, metavar="NAME_OR_FOLDER", help="a Hugging Face model")
        add("--steps", type=base.positive, metavar="N", help="stop N steps after the plan")
        add("--max-tokens", type=base.positive, metavar="N", help="leave out longer runs")
        add("--device", default="", help="such as cpu or cuda:1; by default a GPU if there is one")
        add("--strict", action="store_true", help="fit the probe with reasoning stripped")
        add("--threshold", type=distance, metavar="X", help="the signal of a faded plan")
        add("--probe", type=Path, metavar="FILE", help="test how this probe transfers to the runs")
        add("--save-probe", type=Path, metavar="FILE", help="write the new probe as JSON")
        add("--judge", metavar="MODEL", help="have one of the operator's models mark deviations")
        RequestFiles.add_arguments(parser)

    def run(self, project: str, model: str, **given: Any) -> base.Report:
        owner, files = local_owner(), RequestFiles(given | {"model": model})
        found = get_project(owner, project)
        judge = file_model(found, given["judge"] or "") if files else given["judge"]
        if judge:
            model_spec(judge)  # A wrong name is better refused before the long part.
        if judging := files.take(found, JUDGING_JOB):
            queue.reopen(judging)
        made = judging.parameters if judging else self._measure(owner, found, model, given)
        measurement = get_measurement(owner, found, made["measurement"])

        problems = list(_problems_of(measurement))
        try:
            if given["save_probe"]:
                _save_probe(measurement, given["save_probe"])
            if judge and not judging:
                files.adopt(judging := judging_job(owner, measurement, judge))
            if judging:
                self.finish(judging)
        except Refused as refusal:
            problems.append(str(refusal))
        for problem in problems:
            self.stderr.write(problem)
        figures = report(owner, measurement)
        lead = deviations_in(owner, measurement)[1]
        text = describe(measurement.summary, measurement.probe, lead)
        found_so_far = base.Report(figures | {"problems": problems}, text, ok=not problems)
        return files.finish(judging, found_so_far)

    def _measure(
        self, owner: User, project: Project, model: str, given: dict[str, Any]
    ) -> dict[str, Any]:
        require_installed()
        options = Options(
            steps=given["steps"],
            max_tokens=given["max_tokens"],
            strict=given["strict"],
            threshold=given["threshold"],
            transfer=Probe.read(given["probe"]) if given["probe"] else None,
        )
        # The probe names its model, and is later used from other folders.
        model = str(Path(model).resolve()) if Path(model).is_dir() else model
        return self.finish(measuring_job(owner, project, model, options, given["device"]))


def _problems_of(measurement: PlanMeasurement) -> Iterator[str]:
    summary = measurement.summary
    # With --max-tokens, leaving long runs out is what was asked for.
    expected = ("no_plan", "too_long") if measurement.options.max_tokens else ("no_plan",)
    yield from (f"Run {e.run}: {e.reason}" for e in summary.left_out if e.cause not in expected)
    if not summary.curves.baseline_holds:
        yield (
            f"The signal reaches {summary.curves.baseline:.2g} before the plan, where it must be "
            "zero, so the figures include noise. Try --device cpu, which uses full precision."
        )


def _save_probe(measurement: PlanMeasurement, path: Path) -> None:
    if measurement.probe is None:
        raise Refused(f"No probe was written. {measurement.summary.no_probe}")
    try:
        path.write_bytes(msgspec.json.encode(measurement.probe))
    except OSError as error:
        raise Refused(
            f"{path} cannot be written: {error.strerror}. Download the probe from the project's "
            "Plan decay page."
        ) from error
