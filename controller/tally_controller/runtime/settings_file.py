"""The settings in a YAML file or a mounted ConfigMap, read again when they change."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import structlog

from tally_schema.errors import BadInput
from tally_schema.settings import Settings, load_settings

log = structlog.get_logger()

_POLL_SECONDS = 2


def read_settings(path: str) -> Settings:
    return load_settings(_contents(Path(path))) if path else Settings()


async def follow_settings(path: str, current: Settings, apply: Callable[[Settings], None]) -> None:
    """A bad edit is reported once, and the last good settings stay in force."""
    seen: object = None
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        contents: object = "unreadable"
        try:
            contents = texts = _contents(Path(path))
            if contents != seen and (settings := load_settings(texts)) != current:
                if settings.instance_id != current.instance_id:
                    raise BadInput("instanceID cannot change while the controller runs: restart it")
                current = settings
                apply(settings)
                log.info("the settings were reloaded")
        except BadInput as error:
            if contents != seen:
                log.error("the settings were not reloaded", error=str(error))
        seen = contents


def _contents(path: Path) -> dict[str, str]:
    try:
        if not path.is_dir():
            return {"config": path.read_text(encoding="utf-8-sig")}
        return {
            key.name: key.read_text(encoding="utf-8-sig")
            for key in path.iterdir()
            if not key.name.startswith(".")
        }
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"Cannot read the settings in {path} ({error}): check TALLY_SETTINGS_FILE.") from None
