"""Data folders that somebody else has made."""

import json
import shlex
import stat

import pytest

from tests.support.bookings import booking_steps, chat_record
from tests.support.installation import installed
from tests.support.requirements import OWN_MOUNTS

pytestmark = pytest.mark.once


def open_to_others(folder):
    """The files with anything in them that another user could reach and read."""
    if not folder.stat().st_mode & 0o011:
        return []
    found = []
    for path in folder.iterdir():
        if path.is_dir():
            found += open_to_others(path)
        elif path.stat().st_mode & 0o044 and path.stat().st_size:
            found.append(path)
    return found


@pytest.mark.parametrize(("made", "left"), [(0o755, 0o700), (0o1777, 0o1777)])
def test_a_folder_made_beforehand_shows_nothing_to_other_users(tmp_path, made, left):
    log = tmp_path / "run.json"
    log.write_text(json.dumps(chat_record(booking_steps())))
    with installed(tmp_path, "", "") as site:
        site.home.mkdir()
        site.home.chmod(made)
        site.json("ingest", log, "--project", "hotel", "--no-replay")

        assert list(site.home.rglob("*.zst"))
        assert open_to_others(site.home) == []
        assert stat.S_IMODE(site.home.stat().st_mode) == left


@pytest.mark.small_disk
def test_a_read_only_folder_is_named_without_a_traceback(tmp_path):
    with installed(tmp_path, "", "") as site:
        site.home.mkdir()
        home = shlex.quote(str(site.home))
        mount = f'mount --bind {home} {home} && mount -o remount,bind,ro {home} && exec "$@"'
        site.command = [*OWN_MOUNTS, "sh", "-c", mount, "sh", *site.command]
        for present in ("settings.toml", "secret-key", "cuebook.sqlite3"):
            (site.home / present).write_text("x" * (present == "secret-key"))
            done = site.run("backup", tmp_path / "backup.zip")

            assert (done.returncode, "Traceback" in done.stderr) == (1, False)
            assert "CUEBOOK_HOME" in done.stderr
