"""Carries inputs to the engine, its events to the ledger, and its effects to the cluster."""
