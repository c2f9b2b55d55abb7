"""Images in the default storage: one file to a project and hash, and a row for each run."""

from collections.abc import Iterable, Sequence

from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from msgspec.structs import replace

from memory.formats.messages.images import image_of
from memory.store.access import runs_for
from memory.store.models import Run, StoredImage
from memory.transcript import Image, Message, Turn


def without_image_data(messages: Sequence[Message]) -> list[Message]:
    return [
        replace(message, images=tuple(replace(image, data=b"") for image in message.images))
        if message.images
        else message
        for message in messages
    ]


def keep_images(run: Run, turn: Turn) -> None:
    for image in (image for message in turn.messages for image in message.images):
        same = StoredImage.objects.filter(project=run.project_id, sha256=image.sha256)
        if kept := same.values("media_type", "stored_as").first() or _store(run, image):
            same.get_or_create(run=run, sha256=image.sha256, project_id=run.project_id, **kept)


def _store(run: Run, claimed: Image) -> dict[str, str] | None:
    # A file in Cuebook's own format may claim any hash and type for any bytes.
    image = image_of(claimed.data)
    if image is None or image.sha256 != claimed.sha256:
        return None
    name = f"projects/{run.project_id}/images/{image.sha256}"
    stored_as = default_storage.save(name, ContentFile(image.data))
    return {"media_type": image.media_type, "stored_as": stored_as}


def find_image(user: User, sha256: str) -> StoredImage | None:
    return StoredImage.objects.filter(sha256=sha256, run__in=runs_for(user)).first()


def with_image_data(run: Run, turns: Iterable[Turn]) -> tuple[Turn, ...]:
    """For a download. Only an image's first use carries its bytes."""
    files = dict(run.images.values_list("sha256", "stored_as"))

    def filled(image: Image) -> Image:
        name = files.pop(image.sha256, "")
        if not (name and default_storage.exists(name)):
            return image
        with default_storage.open(name) as stored:
            return replace(image, data=stored.read())

    def whole(message: Message) -> Message:
        return replace(message, images=tuple(map(filled, message.images)))

    if not files:
        return tuple(turns)
    return tuple(Turn(turn.number, tuple(map(whole, turn.messages))) for turn in turns)
