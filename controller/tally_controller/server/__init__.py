"""`tally server`: Argo's REST API and the web page, read from the ledger with the caller's rights."""
