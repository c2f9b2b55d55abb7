"""The data folder, and the files in it that settings are read from."""

import os
import secrets
import stat
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

PRIVATE_FOLDERS = ("files", "scratch")


def open_home() -> Path:
    home = Path(os.environ.get("CUEBOOK_HOME") or user_data_path("cuebook")).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that was made beforehand is open to all. A sticky one, such as /tmp, has to stay so.
    if not home.stat().st_mode & stat.S_ISVTX:
        keep_private(home)
    # These matter where the folder stays open, as one that is another user's does too.
    for name in PRIVATE_FOLDERS:
        with suppress(OSError):
            (home / name).mkdir(mode=0o700, exist_ok=True)
        keep_private(home / name)
    return home


def keep_private(path: Path) -> None:
    """Close it to other users, if it is there and this user may."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)


def secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        if not os.access(home, os.W_OK):
            raise ImproperlyConfigured(
                f"the data folder {home} is read-only. "
                "Make it writable, or set CUEBOOK_HOME to one that is."
            )
        # A link appears whole or not at all, so two first starts end up with the same key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()


def operator_settings(home: Path) -> dict[str, Any]:
    """What only the operator may choose: model addresses, environments and storage."""
    named = os.environ.get("CUEBOOK_SETTINGS")
    path = Path(named or home / "settings.toml")
    if not named and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"the settings file {path} cannot be read: {error}") from error
