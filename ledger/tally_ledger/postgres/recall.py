"""Answers the facts that come from the ledger itself. Each stays within the asking workflow's namespace."""

from tally_ledger.model import FactKind, Subject
from tally_ledger.postgres import specs
from tally_ledger.postgres.database import Database
from tally_ledger.postgres.queries import statements
from tally_ledger.postgres.reader import read_states
from tally_ledger.recollections import precedent, to_text

SQL = statements("recall")


async def recall(database: Database, namespace: str, subject: Subject) -> str:
    async with database.transaction(snapshot=True) as connection:
        match subject.kind:
            case FactKind.STORED_SPEC:
                return (await specs.get(connection, namespace, subject.name) or b"").decode()
            case FactKind.PRECEDENT:
                states = await read_states(connection, SQL["precedent"], namespace, subject.name)
                return to_text(precedent(states[0])) if states else ""
            case FactKind.ESTIMATE:
                return await connection.fetchval(SQL["estimate"], namespace, subject.name) or ""
        return await connection.fetchval(SQL["memo"], namespace, subject.name, subject.detail[0]) or ""
