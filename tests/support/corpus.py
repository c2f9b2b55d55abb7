"""Where the sample corpus is. Tests that read it carry the `corpus` mark."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
CORPUS = Path(os.environ.get("CUEBOOK_CORPUS", CHECKOUT.parent / "shared" / "corpus"))
