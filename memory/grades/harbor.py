"""What Harbor records about a trial: `result.json`, and the files in `verifier/`."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from memory.files.json_values import Json, at, mapping, moment, objects, present, text
from memory.files.side_files import load_json, load_text
from memory.files.sources import Source
from memory.grades import failed_tests
from memory.grades.scores import is_off_scale, named_scores, settled
from memory.transcript import GraderReport, Score

SIMULATED_USER = "user-agent"
LARGEST_OUTPUT = 8 * 2**20

_NO_RUNNER = re.compile(
    r"\b(?:uvx?|pytest|pip3?|npx|jest|bats): (?:command )?not found|No module named '?pytest"
    r"|Could not resolve host|Temporary failure in name resolution|No matching distribution found"
    r"|Failed to (?:download|fetch)\b"
)
_NOT_THE_AGENTS = re.compile(
    r"^Api|^API|RateLimit|Verifier|RewardFile|Environment|Sandbox|SetupTimeout|Authentication"
    r"|Connection|Cancelled|InternalServer|ServiceUnavailable"
)
"""For results from before `reward_valid`: the kinds of exception that now make it false."""


@dataclass
class Trial:
    """One attempt, or one step of it."""

    folder: PurePosixPath
    rewards: dict[str, Score]
    task: str = ""
    attempt: str = ""
    benchmark: str = ""
    exception: str = ""
    message: str = ""
    is_valid: bool | None = None
    metadata: Json = field(default_factory=dict)


class Trials:
    def __init__(self) -> None:
        self.by_folder: dict[PurePosixPath, Trial] = {}
        self.verifier_files: dict[PurePosixPath, dict[str, Source]] = defaultdict(dict)
        self.off_scale: set[tuple[PurePosixPath, str]] = set()
        """The rewards that go beyond 0 to 1 in some trial, each with the folder of its job."""
        self.used: set[PurePosixPath] = set()
        """The folders of the trials in which a log was found."""

    def add_verifier_file(self, source: Source) -> None:
        folder = source.path.parent.parent
        self.verifier_files[folder][source.name] = source
        if source.name in ("reward.txt", "reward.json") and folder not in self.by_folder:
            # `result.json` overrules it: a verifier that timed out may leave a reward behind.
            is_json = source.name == "reward.json"
            given = load_json(source) if is_json else load_text(source, 100)
            self._add(Trial(folder, _numbers(mapping(given) or {"reward": given})))

    def add_result(self, folder: PurePosixPath, result: Json) -> None:
        self._add(_trial(folder, result, result))
        for step in objects(result.get("step_results")):
            name = text(step.get("step_name"))
            trial = _trial(folder / "steps" / name, step, result)
            trial.attempt += f"/{name}"
            trial.metadata["step"] = name
            self._add(trial)

    def _add(self, trial: Trial) -> None:
        self.by_folder[trial.folder] = trial
        names = (name for name, value in trial.rewards.items() if is_off_scale(value))
        self.off_scale.update((trial.folder.parent, name) for name in names)

    def around(self, log: PurePosixPath) -> Trial | None:
        if not self.by_folder:
            return None
        above = log.parent.parent if log.parent.name else PurePosixPath("..")
        # An agent's own session files lie deep within the trial's `agent` folder.
        within = (up.parent for up in log.parents if up.name in ("agent", SIMULATED_USER))
        folders = (log.parent, above, *within)
        folder = next((up for up in folders if up in self.by_folder), None)
        if folder is None:
            return None
        # A step's grade is in the result of its whole trial.
        self.used.update(
            (folder, folder.parent.parent if folder.parent.name == "steps" else folder)
        )
        return self.by_folder[folder]

    def grade(self, trial: Trial) -> dict[str, Any]:
        """Keyword arguments for a transcript."""
        rewards = trial.rewards
        off_scale = [name for name in rewards if (trial.folder.parent, name) in self.off_scale]
        grade = settled(rewards, ["reward"] if "reward" in rewards else rewards, off_scale)
        if grade["outcome"] == "success" and trial.is_valid is not False:
            return {**grade, "report": GraderReport(stopped=trial.exception)}
        tests, output = self._tests(trial.folder)
        report = replace(tests, stopped=trial.exception)
        if invalid := _why_invalid(trial):
            report = GraderReport(output=failed_tests.ending_of(trial.message))
        elif not tests.failed_tests:
            invalid = "" if tests.passed_tests or not rewards else _why_no_test_ran(output)
            report = replace(report, output=failed_tests.ending_of(output))
        if invalid:
            return {"scores": rewards, "invalid": invalid, "report": report}
        return {**grade, "report": report}

    def _tests(self, folder: PurePosixPath) -> tuple[GraderReport, str]:
        files = self.verifier_files.get(folder, {})
        for name, source in files.items():
            report = GraderReport()
            if name.endswith(".json") and "ctrf" in name:
                report = failed_tests.from_ctrf(load_json(source))
            elif name.endswith(".xml"):
                report = failed_tests.from_junit(load_text(source, LARGEST_OUTPUT))
            if report.failed_tests:
                return report, ""
        printed = (files[name] for name in ("test-stdout.txt", "test-stderr.txt") if name in files)
        output = "\n".join(load_text(source, LARGEST_OUTPUT) for source in printed)
        return failed_tests.from_output(output), output


def _trial(folder: PurePosixPath, own: Json, result: Json) -> Trial:
    """`own` is the whole result, or a step's part of it."""
    rewards = mapping(at(own, "verifier_result", "rewards"))
    if own.get("is_resolved") is not None:
        rewards = {"reward": float(bool(own["is_resolved"]))}
    began, ended = (
        moment(at(own, "agent_execution", f"{end}ed_at")) for end in ("start", "finish")
    )
    steps = objects(result.get("step_results"))
    # One step's exception makes the whole trial's reward invalid, but not the other steps'.
    is_spared = own is not result and not own.get("exception_info") and bool(rewards)
    is_spared &= any(step.get("exception_info") for step in steps)
    is_valid = True if is_spared else result.get("reward_valid")
    exception = own.get("exception_info") or (None if is_spared else result.get("exception_info"))
    return Trial(
        folder,
        _numbers(rewards),
        task=text(result["task_name"]),
        attempt=text(result["trial_name"]),
        benchmark=text(result.get("source")),
        exception=text(at(exception, "exception_type")),
        message=text(at(exception, "exception_message")),
        is_valid=is_valid if isinstance(is_valid, bool) else None,
        metadata=present(
            cost=at(own, "agent_result", "cost_usd"),
            duration=(ended - began).total_seconds() if began and ended else None,
            version=at(result, "agent_info", "version"),
        ),
    )


def _numbers(rewards: Json) -> dict[str, Score]:
    return {name: one for name, one in named_scores(rewards).items() if not isinstance(one, str)}


def _why_invalid(trial: Trial) -> str:
    is_invalid = trial.is_valid is False
    if trial.is_valid is None and trial.exception:
        is_invalid = not trial.rewards or bool(_NOT_THE_AGENTS.search(trial.exception))
    if not is_invalid:
        return ""
    cause = trial.exception or ("reward marked invalid" if trial.rewards else "no reward")
    return ": ".join(filter(None, (cause, trial.message.strip().partition("\n")[0][:200])))


def _why_no_test_ran(output: str) -> str:
    """Only where the verifier's own tools are missing. A missing solution is the agent's fault."""
    lines = failed_tests.ending_of(output).splitlines()
    line = next(filter(_NO_RUNNER.search, reversed(lines)), "")
    return line and f"the tests never ran: {line.strip()}"
