"""Where the sample corpus is. Tests that read it carry the `corpus` mark."""

import os
from pathlib import Path

from memory.formats import Found, read_path
from memory.transcript import Transcript

CHECKOUT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("CUEBOOK_CORPUS", CHECKOUT.parent / "shared" / "corpus"))


def runs_in(*folders: str) -> list[Transcript]:
    found = (item for folder in folders for item in read_path(CORPUS / folder))
    return [item.transcript for item in found if isinstance(item, Found)]
