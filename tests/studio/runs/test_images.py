import json

import pytest
from django.core.files.base import ContentFile

from memory.formats.messages.message import read_message
from memory.store.projects import ensure_project
from memory.store.turns import load_turn
from studio.deletion.deleting import delete_run
from studio.imports.enqueue import upload_job
from studio.jobs import stored_files
from studio.jobs.running import run_here
from tests.support.images import encoded, image_block, png
from tests.support.studio import signed_in

pytestmark = pytest.mark.usefixtures("empty_storage")

ADDRESS = f"data:image/png;base64,{encoded(png())}"
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def upload(owner, project, *records):
    log = ContentFile("\n".join(map(json.dumps, records)).encode())
    run_here(upload_job(owner, project, [("runs.jsonl", log)]))
    return list(project.runs.order_by("pk"))


def looking_at(*blocks, answer="A board."):
    asked = {"role": "user", "content": [{"type": "text", "text": "What is it?"}, *blocks]}
    return {"messages": [asked, {"role": "assistant", "content": answer}]}


def image_files():
    return [name for name in stored_files.files_under() if "/images/" in name]


@pytest.mark.parametrize("role", ["user", "tool"])
@pytest.mark.parametrize(
    "block",
    [
        image_block(),
        image_block(media_type="text/html"),
        {"type": "image_url", "image_url": {"url": ADDRESS}},
        {"type": "image", "image": ADDRESS},
        {"inline_data": {"mime_type": "image/png", "data": encoded(png())}},
    ],
)
def test_an_image_is_found_in_any_providers_block(role, block):
    (message,) = read_message({"role": role, "content": [block]})

    assert [(image.media_type, image.data) for image in message.images] == [("image/png", png())]


def test_an_image_is_stored_once_shown_to_members_and_goes_with_its_last_run(
    owner, project, member
):
    records = [looking_at(image_block(), answer=answer) for answer in ("A board.", "A map.")]
    first, second = upload(owner, project, *records)
    (image,) = load_turn(first, 0).messages[0].images
    client, address = signed_in(owner), f"/images/{image.sha256}/"

    assert (image.data, len(image_files())) == (b"", 1)
    assert set(image_files()) <= stored_files.files_in_use()
    assert f'<img src="{address}"' in client.get(f"/runs/{first.pk}/").text
    assert signed_in(member("outsider", None)).get(address).status_code == 404
    delete_run(owner, first)
    assert client.get(address).getvalue() == png()
    delete_run(owner, second)
    assert (client.get(address).status_code, image_files()) == (404, [])


def test_a_trajectory_brings_the_image_files_that_were_given_with_it(owner, project):
    paths = ("images/board.png", "../../elsewhere.png")
    parts = [{"type": "image", "source": {"media_type": "image/png", "path": p}} for p in paths]
    steps = [{"source": "user", "message": parts}, {"source": "agent", "message": "A board."}]
    log = json.dumps({"schema_version": "ATIF-v1.6", "steps": steps}).encode()
    files = {"trial/trajectory.json": log, "trial/images/board.png": png()}

    run_here(
        upload_job(owner, project, [(name, ContentFile(data)) for name, data in files.items()])
    )

    (asked,) = load_turn(project.runs.get(), 0).messages
    assert asked.content == "[image: images/board.png]\n[image: ../../elsewhere.png]"
    assert signed_in(owner).get(f"/images/{asked.images[0].sha256}/").getvalue() == png()
    assert len(asked.images) == 1


def test_svg_and_addresses_are_only_named(owner, project):
    elsewhere = {"type": "image_url", "image_url": {"url": "http://x.invalid/a.png"}}
    blocks = image_block(SVG, "image/svg+xml"), image_block(SVG), elsewhere
    (run,) = upload(owner, project, looking_at(*blocks))

    page = signed_in(owner).get(f"/runs/{run.pk}/stretch/").text

    assert "[image: image/svg+xml]" in page
    assert "<img" not in page
    assert image_files() == []


@pytest.mark.parametrize(
    ("data", "kept"), [(png(), 1), (SVG, 0), (png(9), 0)], ids=["whole", "svg", "other"]
)
def test_a_download_carries_its_images_and_forged_ones_are_not_kept(owner, project, data, kept):
    (run,) = upload(owner, project, looking_at(image_block()))
    line = signed_in(owner).get(f"/runs/{run.pk}/download/").getvalue().decode()
    assert encoded(png()) in line

    other = ensure_project("Other", owner)[0]
    (copy,) = upload(owner, other, json.loads(line.replace(encoded(png()), encoded(data))))

    assert copy.images.count() == kept
