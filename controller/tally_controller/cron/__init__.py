"""CronWorkflows: what one says, and what follows from it as time passes. Pure."""
