"""The contracts: manifest structs, settings, CRDs and database migrations."""
