"""Tallyflow, Argo and the bare API server, given the same work in turn. See docs/performance.md."""
