from argparse import ArgumentParser
from typing import Any

from django.db.models import QuerySet

from annotation.models import Question
from annotation.questions.access import get_question
from annotation.questions.answers import runs_answered_by
from annotation.questions.editing import edit_question, question_of, save_question
from annotation.questions.standing import counts
from annotation.selection.filters import filtered_runs
from memory.errors import Refused
from memory.llm.cost import CostEstimate
from memory.store.models import Run
from memory.store.rewriting import without_earlier_readings
from memory.text.prose import counted, quoted
from studio.jobs.models import Job
from studio.llm.specs import model_spec
from studio.management import base
from studio.management.spending import SpendingCommand
from studio.questions import jobs


class Command(SpendingCommand):
    help = "Have a model answer a question of each run."
    kind = jobs.KIND

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("question", metavar="QUESTION", help="in plain words, or a saved id")
        super().add_arguments(parser)
        add = parser.add_argument
        add("--model", default="", help="a configured model; default: the first")
        add("--runs", default="", metavar="FILTER", help="only these, such as batch=nightly")
        add("--name", default="", help="a short heading for its column")
        add("--replaces", type=base.positive, metavar="ID", help="as that question's next version")
        add = parser.add_mutually_exclusive_group().add_argument
        add("--choice", action="append", help="an answer in place of yes or no; repeat it for each")
        add("--number", action="store_true", help="the answer is a number")

    def run(self, **options: Any) -> base.Report:
        self.options = options
        self.listed: set[int] = set()
        return super().run(**options)

    def estimate(self, options: dict[str, Any]) -> CostEstimate:
        question = self._question()
        self.run_ids = self._left(question)
        return jobs.estimate(question, self.run_ids, self.model(options["model"]))

    def estimate_report(self, expected: CostEstimate) -> base.Report:
        report = super().estimate_report(expected)
        return report._replace(data=report.data | {"runs": len(self.run_ids)})

    def create_job(self, options: dict[str, Any]) -> Job | None:
        question = self._question()
        if options["replaces"]:
            wording = {"text": question.text, "choices": question.choices}
            question = self._saved(options["replaces"])
            edit_question(self.user, question, **wording)
        save_question(self.user, question)
        if options["name"]:
            edit_question(self.user, question, name=options["name"])
        if not (run_ids := self._left(question)):
            return None
        return jobs.asking_job(self.user, question, run_ids, self.model(options["model"]))

    def report(self, result: dict[str, Any]) -> base.Report:
        job = Job.objects.get(pk=result["job"]).parameters if result else {}
        question = self._saved(job["question"]) if job else self._question()
        model = model_spec(job["model"] if job else self.model(self.options["model"])).model
        listed = {*self.listed, *self._runs().values_list("pk", flat=True), *job.get("runs", ())}
        answered = len(listed.intersection(runs_answered_by(question, model)))
        tallies = {tally.value: tally.runs for tally in counts(self.user, question, listed)}
        lines = [
            f"Question {question.pk}, version {question.version}: {quoted(question.text)}",
            f"{model} has answered {answered:,} of {counted(len(listed), 'run')}.",
            *(f"{runs:>8,}  answer.{question.pk}={value}" for value, runs in tallies.items()),
        ]
        if failed := result.get("failed", 0):
            lines.append(f"{failed:,} could not be answered. {result['reason']}")
        data = {"failed": 0, "reason": ""} | result
        data |= {"question": question.pk, "text": question.text, "version": question.version}
        data |= {"runs": len(listed), "answered": answered, "counts": tallies}
        return base.Report(data, "\n".join(lines), ok=not failed)

    def _question(self) -> Question:
        """The one that was asked for. New words give one that is not saved yet."""
        options, kinds = self.options, Question.Kind
        text, choices = options["question"].strip(), options["choice"] or []
        if text.isascii() and text.isdigit() and len(text) < 19:
            if choices or options["number"] or options["replaces"]:
                raise Refused("To change a saved question, give its words with --replaces ID.")
            return self._saved(int(text))
        kind: str = kinds.CHOICE if choices else kinds.NUMBER if options["number"] else kinds.YES_NO
        if not options["replaces"]:
            return question_of(self.user, self.project, text, kind, choices)
        old = self._saved(options["replaces"])
        if kind not in (kinds.YES_NO, old.kind):
            raise Refused("A question keeps its kind of answer. Ask this without --replaces.")
        new = question_of(self.user, self.project, text, old.kind, choices or old.choices)
        return old if (old.text, old.choices) == (new.text, new.choices) else new

    def _saved(self, question_id: int) -> Question:
        return get_question(self.user, question_id, project=self.project)

    def _runs(self) -> QuerySet[Run]:
        runs = filtered_runs(self.user, self.project, self.options["runs"])
        return without_earlier_readings(runs)

    def _left(self, question: Question) -> list[int]:
        # A filter may rest on the answers, and then picks other runs once they have come.
        self.listed.update((runs := self._runs()).values_list("pk", flat=True))
        left = jobs.unanswered(question, runs, self.model(self.options["model"]))
        return left[: self.options["limit"]]
