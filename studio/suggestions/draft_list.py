"""The drafts of a list of runs, to be read side by side."""

from typing import Any, NamedTuple

from annotation.diagnoses.decisions import decided
from annotation.diagnoses.drafts import drafts_among
from annotation.labels.access import labels_for
from annotation.labels.categories import category_titles
from annotation.models import Label
from annotation.selection.listing import Listing
from memory.store.models import Project
from studio.web.requests import Request, paginate

PER_PAGE = 25


class ListedDraft(NamedTuple):
    label: Label
    category: str
    state: str
    """What the reader decided of it."""


def draft_list(request: Request, project: Project, listing: Listing) -> dict[str, Any]:
    labels = labels_for(request.user).filter(project=project)
    drafts = drafts_among(labels)
    if listing.chosen:
        drafts = drafts.filter(run__in=listing.runs.order_by().values("pk"))
    page = paginate(request, drafts.select_related("run").order_by("run", "pk"), PER_PAGE)
    runs = [draft.run_id for draft in page]
    own = list(labels.filter(author=request.user, final=False, run__in=runs))
    titles, rows = category_titles(project), []
    for draft in page:
        [decision] = decided([draft], [label for label in own if label.run_id == draft.run_id])
        key = (draft.body or {}).get("category", "")
        rows.append(ListedDraft(draft, titles.get(key, key), decision.state))
    return {"page": page, "drafts": rows}
