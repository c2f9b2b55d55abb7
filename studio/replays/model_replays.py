"""Replaying runs with a model."""

from collections.abc import Sequence
from statistics import mode

from django.db.models import QuerySet

from memory.engines.model import ModelEngine
from memory.errors import Refused
from memory.events import Failure
from memory.llm.cost import CostEstimate
from memory.llm.faults import Pending
from memory.llm.recorded_calls import is_complete
from memory.progress import Progress
from memory.replays.estimate import estimate
from memory.replays.replay import replay
from memory.settings import MemorySettings
from memory.store.findings import store_findings
from memory.store.grades import effects_of
from memory.store.models import Replay, Run
from memory.store.replays import save_replay
from memory.store.turns import load_turns
from memory.text.prose import counted
from studio.jobs.models import Job
from studio.jobs.threads import work_through
from studio.llm.models import ModelUsage
from studio.llm.specs import job_client

SAMPLED_RUNS = 10
SAMPLED_TURNS = 200
TOTALS = {"calls": "call_count", "failures": "failure_count", "tokens": "call_tokens"}


def estimate_replays(runs: QuerySet[Run], settings: MemorySettings) -> CostEstimate:
    """Measured on a few runs, from short to long, and scaled by the number of turns."""
    sizes = sorted(runs.values_list("tokens", "pk", "turn_count"))
    count = min(len(sizes), SAMPLED_RUNS)
    chosen = [sizes[(2 * index + 1) * len(sizes) // (2 * count)][1] for index in range(count)]
    sampled = list(Run.objects.filter(pk__in=chosen).select_related("project"))
    sample = [load_turns(run, 0, SAMPLED_TURNS) for run in sampled]
    sampled_turns = sum(len(turns) - 1 for turns in sample)
    measured = estimate(sample, settings, list(map(effects_of, sampled)))
    return measured.scaled(sum(size[2] for size in sizes) / (sampled_turns or 1))


def replay_with_model(
    job: Job, run_ids: Sequence[int], settings: MemorySettings, model: str, progress: Progress
) -> dict[str, int | str]:
    key = f"job {job.parent_id or job.pk}"
    client = job_client(job, model, ModelUsage.Purpose.REPLAY)
    engine = ModelEngine(client)
    wanted = set(run_ids)
    # A run's calls follow one another, so a long one that started last would finish alone.
    runs = [run for run in job.project.runs.order_by("-turn_count", "pk") if run.pk in wanted]
    made = Replay.objects.filter(run__project=job.project, key=key)
    finished = set(made.values_list("run", flat=True))
    turns_done = {run.pk: run.turn_count for run in runs if run.pk in finished}
    turn_count = sum(run.turn_count for run in runs)
    reasons: list[str] = []
    waiting: set[int] = set()

    def replay_one(run: Run, check: Progress) -> None:
        def step(done: int, total: int | None = None, note: str = "") -> None:
            turns_done[run.pk] = done - 1
            if not client.outage:
                check(done)

        if client.outage:
            return
        turns = load_turns(run)
        try:
            events, sizes = replay(turns, settings, engine, step, effects_of(run))
        except Pending:
            waiting.add(run.pk)
            return
        reasons.extend(event.reason for event in events if isinstance(event, Failure))
        store_findings(run, turns)
        # An incomplete replay is kept for its errors, and is made again when the job resumes.
        complete = is_complete(events)
        if not complete and waiting:
            return
        save_replay(run, settings, engine.name, events, sizes, key=key if complete else None)
        if complete:
            finished.add(run.pk)

    def report() -> None:
        done = sum(turns_done.copy().values())
        progress(done, turn_count, f"{len(finished & wanted):,} of {len(runs):,} runs")

    left = [run for run in runs if run.pk not in finished]
    work_through(left, replay_one, client.spec.concurrency, report)
    reason = mode(reasons) if reasons else ""
    if not waiting and (unfinished := sum(run.pk not in finished for run in left)):
        kept = f"Earlier replays stay current for {unfinished:,} of {counted(len(runs), 'run')}"
        if client.outage:
            raise Refused(f"{kept}, because the model kept failing. {client.outage}")
        raise Refused(f"{kept}, whose calls went unanswered or all failed. {reason}")
    rows = [row for row in made.values("run", *TOTALS.values()) if row["run"] in wanted]
    totals = {name: sum(row[field] for row in rows) for name, field in TOTALS.items()}
    return {"replayed": len(rows), **totals, "reason": reason}
