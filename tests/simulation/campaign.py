"""A long run of the simulation: `python -m tests.simulation.campaign COUNT [FIRST]`."""

import sys
import time
from collections import Counter

from tests.simulation.checkers import Violation
from tests.simulation.contention import Contention
from tests.simulation.restoration import Restoration
from tests.simulation.scenario import Scenario


def main(count, first=0):
    happened, failed, began = Counter(), 0, time.process_time()
    for seed in range(first, first + count):
        for story in (Scenario, Contention, Restoration):
            try:
                happened += story(seed).run().happened
            except Violation as violation:
                failed += 1
                print(f"{story.__name__}({seed}): {violation}", flush=True)
        if (seed + 1 - first) % 2000 == 0:
            print(f"{seed + 1 - first} seeds, {failed} failed", flush=True)
    print(f"{count} seeds from {first}, {failed} failed, {time.process_time() - began:.0f} s of CPU")
    print(", ".join(f"{fault}: {times}" for fault, times in happened.most_common()))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
