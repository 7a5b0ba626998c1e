import uuid

import pytest

from tally_ledger.commands import Attest
from tally_ledger.postgres import mailbox
from tally_ledger.postgres.database import Database
from tally_schema.errors import TallyError
from tests.support.history import ask, login, role_of


async def test_only_a_role_that_may_vouch_can_name_another_and_its_own_login_stays_on_record(database_url):
    to, command = mailbox.Addressee(str(uuid.uuid4()), 0), Attest(operation="stop")
    person, server = await login(database_url, "operate"), await login(database_url, "serve")
    async with Database.open(person, size=1) as database:
        await mailbox.post(database, to, command, key="own")
        with pytest.raises(TallyError, match="may not post commands in another's name"):
            await mailbox.post(database, to, command, key="borrowed", actor="ada")
    async with Database.open(server, size=1) as database:
        await mailbox.post(database, to, command, key="vouched", actor="ada")
    assert await ask(database_url, "SELECT key, actor FROM ledger.mailbox ORDER BY id") == [
        ("own", f"login:{role_of(person)}"),
        ("vouched", f"user:ada via login:{role_of(server)}"),
    ]
