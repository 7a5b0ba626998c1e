"""The command's way through `tally server`, for those who have a Kubernetes token and no more."""
