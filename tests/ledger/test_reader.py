"""The one decoder of stored records."""

import pytest

from tally_ledger.postgres.reader import decode_records
from tally_schema.errors import TallyError


async def test_an_event_of_an_unknown_type_asks_for_an_upgrade():
    with pytest.raises(TallyError, match="Novelty event from a newer version"):
        await decode_records(None, [{"stream": "s", "type": "Novelty", "data": "{}"}], "s", "team")
