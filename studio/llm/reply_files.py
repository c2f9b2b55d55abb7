"""Taking in a file of replies. Each line stands alone, so a bad one costs only itself."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from django.db import transaction

from memory.errors import Refused
from memory.llm.batch_format import Returned, read_reply_line
from memory.llm.faults import ModelError
from memory.llm.wire import read_completion
from memory.store.models import Project
from studio.llm.models import ModelRequest
from studio.llm.spending import JobCap, JobMeter

LINES_PER_TRANSACTION = 200
MAX_UNREAD = 5
"""Further replies to one request are kept up to this, in case the first is of no use."""
REMARKS = {
    "missing": "Requests with no reply, which are asked again",
    "failed": "Errors",
    "doubled": "Repeats of earlier replies",
    "reordered": "Replies out of order, which were matched by id",
    "foreign": "Replies to another project's requests, which were ignored",
    "unreadable": "Lines that are not replies",
}


@dataclass
class Receipt:
    taken: int = 0
    missing: int = 0
    failed: int = 0
    doubled: int = 0
    reordered: int = 0
    foreign: int = 0
    unreadable: int = 0
    jobs: set[int] = field(default_factory=set)
    """Those that asked for these replies."""

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("taken", *REMARKS)}

    @property
    def is_clean(self) -> bool:
        return not any(self.counts[name] for name in REMARKS if name != "reordered")

    def __str__(self) -> str:
        counts = self.counts
        remarks = (f"{words}: {counts[name]:,}." for name, words in REMARKS.items() if counts[name])
        noun = "reply" if self.taken == 1 else "replies"
        return " ".join((f"Took {self.taken:,} {noun}.", *remarks))


def take_replies(project: Project, files: Iterable[Iterable[bytes]]) -> Receipt:
    """A batch service gives its errors in a second file, so there may be several."""
    receipt = Receipt()
    for file in files:
        lines, last = (line for line in file if line.strip()), 0
        while some := list(islice(lines, LINES_PER_TRANSACTION)):
            with transaction.atomic():
                for line in some:
                    if row := _take_line(project, line, receipt):
                        receipt.reordered += row.pk < last
                        last = row.pk
    if receipt.unreadable and not (receipt.jobs or receipt.foreign):
        raise Refused(
            "No line of this file is a reply. Give the output of the batch, in which each line "
            "has a custom_id and a response or an error."
        )
    receipt.missing = ModelRequest.objects.filter(job__in=receipt.jobs, waiting=True).count()
    return receipt


def _take_line(project: Project, line: bytes, receipt: Receipt) -> ModelRequest | None:
    if (read := read_reply_line(line)) is None:
        receipt.unreadable += 1
        return None
    key, returned = read
    requests = ModelRequest.objects.select_for_update(of=["self"]).select_related("job")
    row = requests.filter(project=project, key=key).defer("body", "job__parameters").first()
    if row is None:
        receipt.foreign += 1
        return None
    receipt.jobs.add(row.job_id)
    unread, is_new = row.replies[row.rejected :], returned not in row.replies
    if returned.status != 200:
        receipt.failed += 1
    elif not is_new or any(each.status == 200 for each in unread):
        receipt.doubled += 1
    else:
        receipt.taken += 1
    if row.waiting or (is_new and len(unread) < MAX_UNREAD):
        _keep(row, returned, is_new)
    return row


def _keep(row: ModelRequest, returned: Returned, is_new: bool) -> None:
    tokens = _tokens(returned, row.prompt_tokens) if is_new else 0
    JobCap(row.job).settle(row.reserved, tokens)
    if is_new:
        JobMeter.of_request(row).add(calls=1, failures=returned.status != 200, tokens=tokens)
    row.replies, row.waiting, row.reserved, row.body = (*row.replies, returned), False, 0, ""
    row.save(update_fields=["replies", "waiting", "reserved", "body"])


def _tokens(returned: Returned, sent: int) -> int:
    try:
        return sum(read_completion(returned.body).tokens(sent)) if returned.status == 200 else 0
    except ModelError:
        return 0
