"""The ledger in Postgres. The only package that imports asyncpg."""
