"""How a controller process is set up: the `TALLY_*` variables."""

import os
import socket
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from tally_schema.connection import locate
from tally_schema.errors import BadInput

Seconds = Annotated[float, msgspec.Meta(ge=0.1, le=86400)]


def _replica_name() -> str:
    """In a pod the process id repeats, so a restarted container takes its own leases back at once."""
    return f"{socket.gethostname()}-{os.getpid()}"


class Options(msgspec.Struct, frozen=True, kw_only=True):
    namespace: str = ""
    settings_file: str = ""
    executor_image: str = ""
    """Not a setting, which every replica would reload, even from a roll-out whose image cannot be pulled."""
    health_address: Annotated[str, msgspec.Meta(pattern=r"^$|:\d{1,5}$")] = ":8081"
    replica_name: str = msgspec.field(default_factory=_replica_name)
    lease_seconds: Annotated[float, msgspec.Meta(ge=1, le=600)] = 6
    sweep_seconds: Seconds = 300
    watch_seconds: Seconds = 30
    request_seconds: Seconds = 60
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 16
    retention_days: Annotated[int, msgspec.Meta(ge=0, le=36500)] = 0
    """0 keeps history for ever."""
    mail_days: Annotated[int, msgspec.Meta(ge=1, le=36500)] = 7
    housekeeping_seconds: Seconds = 600
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"


def read_options(environ: Mapping[str, str]) -> Options:
    values = {}
    for field in msgspec.structs.fields(Options):
        variable = f"TALLY_{field.name.upper()}"
        if variable in environ:
            try:
                values[field.name] = msgspec.convert(environ[variable].strip(), field.type, strict=False)
            except msgspec.ValidationError as error:
                raise BadInput(f"{variable} cannot be {environ[variable]!r}: {error}.") from None
    return Options(**values)


NOT_THROUGH_A_SERVER = "This command needs the database, and no server can stand in: set TALLY_DATABASE_URL."


def database_url(environ: Mapping[str, str]) -> str:
    """What `connect` takes. It may name a mounted Secret instead of being a URL."""
    url, folder, ca_file = (environ.get(f"TALLY_DATABASE_{x}", "").strip() for x in ("URL", "DIR", "CA_FILE"))
    if url and folder:
        raise BadInput("Both TALLY_DATABASE_URL and TALLY_DATABASE_DIR are set: keep one.")
    if not url and not folder and environ.get("TALLY_SERVER"):
        raise BadInput(NOT_THROUGH_A_SERVER)
    if not url and not folder:
        raise BadInput(
            "No database is configured: set TALLY_DATABASE_URL or TALLY_DATABASE_DIR, "
            "or try `tally sandbox up`."
        )
    return locate(url=url, folder=folder, ca_file=ca_file)
