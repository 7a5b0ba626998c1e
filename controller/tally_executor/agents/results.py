"""What the `http` and `data` agents share: expressions, and handing back a result."""

import secrets
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from tally_controller.lang.context import Context
from tally_executor.agents.orders import AgentError


def context_of(variables: Mapping[str, object]) -> Context:
    return Context(variables, datetime.now(UTC), secrets.token_hex())


def give_result(content: bytes, limit: int | None, advice: str) -> None:
    """Refuses one that the executor would cut short."""
    if limit is not None and len(content) > limit:
        raise AgentError(
            f"the result is {len(content):,} bytes, and outputs.result holds {limit:,}: {advice}"
        )
    sys.stdout.buffer.write(content + b"\n")  # The executor drops one final newline.
    sys.stdout.buffer.flush()
