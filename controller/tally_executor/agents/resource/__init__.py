"""The `resource` template: what kubectl would do, in requests to the API server. Start at `program`."""
