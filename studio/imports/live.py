"""Turning spans into runs as they arrive, in any order and any number of times."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from django.contrib.auth.models import User
from django.db import transaction
from msgspec.structs import replace

from annotation.labels.transfer import has_been_worked_on
from memory.errors import Refused
from memory.files import limits
from memory.formats import left_out
from memory.formats.accounting import accounted
from memory.formats.readers.otlp import is_model_call, no_messages, read_trace
from memory.formats.repairs import check_nesting, mend, repaired
from memory.formats.traces.spans import Span
from memory.store.matching import Incoming
from memory.store.models import Project, Run
from memory.store.rewriting import rewrite_run
from memory.store.saving import save_runs
from memory.store.turns import load_turns
from memory.transcript import Transcript
from studio.imports.models import StoredSpan, Trace
from studio.jobs.models import Job
from studio.jobs.queue import create_job, start

VALID_IDS = re.compile("[0-9a-f]{32} [0-9a-f]{16}")
REBUILT_AT_ONCE = 4 * limits.MEGABYTE
"""A larger trace is left to a worker, which also lets several exports share one rebuild."""
FINISH = "imports.finish_trace"
TRACES_LOOKED_AT = 5

logger = logging.getLogger(__name__)


class SpanReceipt(NamedTuple):
    invalid: int
    """How many spans had no valid ids."""
    warning: str


def receive_spans(user: User, project: Project, spans: Iterable[Span]) -> SpanReceipt:
    """Commit the spans, and bring their runs up to date."""
    by_trace: dict[str, dict[str, Span]] = defaultdict(dict)
    invalid, warning = 0, ""
    for span in spans:
        if not VALID_IDS.fullmatch(f"{span.trace_id} {span.span_id}"):
            invalid += 1
            continue
        check_nesting([span.attributes, *(fields for _, fields in span.events)])
        storable = msgspec.convert(mend(msgspec.to_builtins(span), {}), Span)
        by_trace[span.trace_id][span.span_id] = storable
    for trace_id, its_spans in by_trace.items():
        with transaction.atomic():
            trace = _add_spans(project, trace_id, its_spans)
            if trace is None:
                continue
            is_large = trace.size > REBUILT_AT_ONCE
            run = None if is_large else rebuild_trace(trace)
            if is_large or (run and trace.has_ended):
                _finish_later(user, trace)
            elif trace.has_ended and not warning:
                warning = _why_no_run(trace)
    if warning:
        logger.warning("A trace sent to %s gave no run. %s", project.slug, warning)
    return SpanReceipt(invalid, warning)


def _add_spans(project: Project, trace_id: str, spans: dict[str, Span]) -> Trace | None:
    """None if all of them have come before, as they do when a sender tries again."""
    trace, _ = Trace.objects.select_for_update().get_or_create(project=project, trace_id=trace_id)
    known = set(trace.spans.values_list("span_id", flat=True))
    new = [span for span in spans.values() if span.span_id not in known]
    if not new:
        return None
    trace.size += len(msgspec.json.encode(new))
    if trace.size > limits.ROWS_CHARACTERS:
        raise Refused(f"Trace {trace_id} is larger than {limits.in_words(limits.ROWS_CHARACTERS)}.")
    trace.has_ended |= any(span.is_root for span in new)
    trace.save()
    StoredSpan.objects.bulk_create(StoredSpan(trace=trace, span_id=s.span_id, span=s) for s in new)
    return trace


def _finish_later(user: User, trace: Trace) -> None:
    title = f"Live trace {trace.trace_id}"
    if not trace.project.jobs.filter(kind=FINISH, title=title, state=Job.State.QUEUED).exists():
        start(create_job(user, trace.project, FINISH, title, {"trace": trace.pk}))


def rebuild_trace(trace: Trace) -> Run | None:
    """Make the trace's run say what its spans say now."""
    while True:
        # Reading is slow and needs no lock. It is done again if spans came meanwhile.
        trace.refresh_from_db()
        size = trace.size
        spans = trace.spans.order_by("pk").values_list("span", flat=True)
        transcript = _read(list(spans))
        if transcript is None:
            return None
        incoming = Incoming(repaired(transcript), source_name="live trace")
        with transaction.atomic():
            trace.refresh_from_db(from_queryset=Trace.objects.select_for_update())
            if trace.size == size:
                trace.run = _store(trace, incoming)
                trace.save(update_fields=["run"])
                return trace.run


def _read(spans: list[Span]) -> Transcript | None:
    run = read_trace(dict(enumerate(spans)))
    if run is None:
        return None
    rows = {
        position: {
            "parent_id": span.parent_id,
            "attributes": span.attributes,
            "events": [{"attributes": fields} for _, fields in span.events],
        }
        for position, span in enumerate(spans)
    }
    return accounted([run], rows, left_out=left_out.OTLP, lines={})[0]


def why_no_runs(project: Project) -> str:
    """The likely cause, if the latest traces called a model and yet gave no run."""
    latest = project.traces.filter(has_ended=True).order_by("-pk")[:TRACES_LOOKED_AT]
    for trace in latest:
        if trace.run_id:
            break
        if trace.size <= REBUILT_AT_ONCE and (reason := _why_no_run(trace)):
            return reason
    return ""


def _why_no_run(trace: Trace) -> str:
    spans = list(trace.spans.values_list("span", flat=True))
    calls = sum(map(is_model_call, spans))
    # A trace also has no run once that was deleted.
    return no_messages(calls) if calls and not read_trace(dict(enumerate(spans))) else ""


def _store(trace: Trace, incoming: Incoming) -> Run:
    run, transcript = trace.run, incoming.transcript
    if run:
        run.refresh_from_db(from_queryset=Run.objects.select_for_update())
        # A late span can name another agent or model, which must not make it another run.
        Run.objects.filter(pk=run.pk).update(agent=transcript.agent, model=transcript.model)
    if run and not _continues(run, incoming) and not has_been_worked_on(run):
        rewrite_run(run, incoming)
    else:
        # Labels are never moved: if the turns under them have changed, this makes a second run.
        stored = save_runs(trace.project, [incoming])[0].run
        if run and stored != run:
            run.incomplete = (
                f"Spans came after it was labelled. The whole trace is run {stored.pk}."
            )
            run.save(update_fields=["incomplete"])
        run = stored
    described = ("agent", "model", "started_at", "incomplete")
    for name in described:
        setattr(run, name, getattr(transcript, name))
    run.save(update_fields=described)
    run.details.values = replace(run.details.values, usage=transcript.usage, tools=transcript.tools)
    run.details.save()
    return run


def _continues(run: Run, incoming: Incoming) -> bool:
    stored = [message for turn in load_turns(run) for message in turn.messages]
    now = [message for turn in incoming.transcript.turns for message in turn.messages]
    return now[: len(stored)] == stored
