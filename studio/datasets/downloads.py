"""A dataset as an HTTP response: the whole archive, or one file out of it."""

from collections.abc import Iterator
from functools import partial

from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotation.datasets.manifest import MANIFEST
from memory.errors import NotFound
from studio.datasets.models import Dataset
from studio.datasets.versions import files_of, open_archive


def download(dataset: Dataset, name: str = "") -> StreamingHttpResponse:
    if not name:
        return FileResponse(
            open_archive(dataset), as_attachment=True, filename=f"{dataset.name}.zip"
        )
    with files_of(dataset) as archive:
        if name not in archive.namelist():
            names = ", ".join((*(file.name for file in dataset.manifest.files), MANIFEST))
            raise NotFound(f"This dataset has no file {name[:80]!r}. It has: {names}.")
        size = archive.getinfo(name).file_size
    headers = {
        "Content-Disposition": content_disposition_header(True, name),
        "Content-Length": size,
    }
    return StreamingHttpResponse(
        _pieces(dataset, name), content_type="application/octet-stream", headers=headers
    )


def _pieces(dataset: Dataset, name: str) -> Iterator[bytes]:
    with files_of(dataset) as archive, archive.open(name) as file:
        yield from iter(partial(file.read, 1 << 16), b"")
