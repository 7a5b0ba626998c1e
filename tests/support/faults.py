"""Stands between a controller and its store or cluster, and calls a hook around each commit and request."""

CLUSTER_REQUESTS = frozenset({"get", "create", "patch", "delete", "list"})


class Intercepted:
    """`hook(method, moment)` is awaited "before" and "after" each of `methods`. It may raise, or never
    return."""

    def __init__(self, real, methods, hook):
        self._real, self._methods, self._hook = real, methods, hook

    def __getattr__(self, name):
        method = getattr(self._real, name)
        if name not in self._methods:
            return method

        async def intercepted(*arguments, **options):
            await self._hook(name, "before")
            result = await method(*arguments, **options)
            await self._hook(name, "after")
            return result

        return intercepted
