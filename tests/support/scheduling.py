"""Shares the tests out so that each xdist worker needs one kind of sandbox, and all end at about one time.

A sandbox takes ten seconds of CPU to start and a twentieth of a core to keep. So the tests stand in a line,
with the real node's at the front and the simulated node's at the back, and half of the workers take from each
end. They meet among the quick tests that need neither.
"""

from functools import cached_property
from itertools import groupby

from xdist.scheduler import LoadFileScheduling

_REAL, _OWN_SANDBOX, _PURE, _DATABASE, _SIMULATED = range(5)


def in_line(items):
    """A file's tests stay together and in order, unless some need one node and some the other."""
    files = {}
    for item in items:
        files.setdefault(item.path, []).append(item)
    parts = []
    for tests in files.values():
        real = [each for each in tests if "real_sandbox" in each.fixturenames]
        others = [each for each in tests if each not in real]
        parts += [real, others] if real and _place(others)[0] == _SIMULATED else [tests]
    return [item for part in sorted(parts, key=_place) for item in part]


def _place(tests):
    """Tests that ask for a longer timeout are the long ones, and go nearest their end."""
    fixtures = {name for each in tests for name in each.fixturenames}
    timeout = max((mark.args[0] for each in tests for mark in each.iter_markers("timeout")), default=0)
    if "real_sandbox" in fixtures:
        return _REAL, -timeout
    if "simulated_sandbox" in fixtures:
        return _SIMULATED, timeout
    if any(hasattr(each.module, "Sandbox") for each in tests):
        return _OWN_SANDBOX, -timeout
    return _DATABASE if "postgres" in fixtures else _PURE, timeout


class FromBothEnds(LoadFileScheduling):
    def __init__(self, config, log):
        config.option.loadscopereorder = False  # or it would sort the files by their number of tests
        super().__init__(config, log)

    @cached_property
    def _parts(self):
        runs = groupby(self.collection, super()._split_scope)
        return {test: f"{place} {file}" for place, (file, tests) in enumerate(runs) for test in tests}

    def _split_scope(self, nodeid):
        return self._parts[nodeid]

    def _assign_work_unit(self, node):
        if self.nodes.index(node) % 2:
            self.workqueue.move_to_end(next(reversed(self.workqueue)), last=False)
        super()._assign_work_unit(node)
