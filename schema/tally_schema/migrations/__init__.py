"""The database schema, as Alembic revisions whose SQL is in `sql/`."""

HEAD = "0001"
"""The revision that this version reads and writes. Named here so that checking it needs no Alembic.

A new field or value in a stored struct takes a revision too, even with no SQL: it stops older replicas
loading such rows."""
