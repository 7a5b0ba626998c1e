"""`python3 -m tally_executor.agents ORDER...`, where the arguments joined are an order in JSON."""

import sys
from importlib import import_module
from pathlib import Path

import msgspec

from tally_executor.agents.orders import FAILURE_FILE, DataOrder, HttpOrder, Order, ResourceOrder
from tally_executor.artifacts.contract import TransferError
from tally_schema.errors import TallyError

_FAILED = 64  # Argo's executor exits with it, and a retry's expression may ask.
_LONGEST_FAILURE = 1000
# Imported on demand, since each needs libraries that are slow to load.
_PROGRAMS = {ResourceOrder: "resource.program", HttpOrder: "http_request", DataOrder: "data_listing"}


def main(arguments: list[str]) -> int:
    order = msgspec.json.Decoder(Order).decode("".join(arguments))
    try:
        import_module(f"{__package__}.{_PROGRAMS[type(order)]}").run(order)
    except (TallyError, TransferError) as error:
        line = " ".join(str(error).split())[:_LONGEST_FAILURE]
        print(line, file=sys.stderr)
        Path(FAILURE_FILE).write_text(f"{line}\n", errors="replace")
        return _FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
