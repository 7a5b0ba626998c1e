"""`make demo`: runs a workflow in a throwaway sandbox, and then asks the ledger about it in SQL."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from tally_controller.sandbox.api import Sandbox
from tally_schema.errors import TallyError

WORKFLOW = Path(__file__).with_name("primes.yaml")
QUERY = """\
SELECT e.seq, to_char(e.at, 'HH24:MI:SS.MS') AS at, e.type, n.template, n.pod_name
FROM history.events AS e
LEFT JOIN history.nodes AS n ON (n.workflow_uid, n.id) = (e.workflow_uid, e.node_id) AND NOT n.superseded
WHERE e.type IN ('WorkflowStarted', 'NodeScheduled', 'PodEnded', 'WorkflowFinished')
ORDER BY e.seq"""


def demo() -> None:
    directory = Path(tempfile.gettempdir(), f"tallyflow-demo-{secrets.token_hex(8)}")
    with Sandbox.up(directory, tied=True, progress=say) as sandbox:
        env = os.environ | sandbox.env()
        tally = [sys.executable, "-m", "tally_controller"]
        say(f"\n$ tally run {os.path.relpath(WORKFLOW)}")
        subprocess.run([*tally, "run", WORKFLOW], env=env, check=True)
        say(f'\n$ psql "$TALLY_DATABASE_URL"\n{QUERY};\n')
        psql = ["psql", "--no-psqlrc", "--pset=pager=off", "--command", QUERY, sandbox.database_url]
        subprocess.run(psql, env=env, check=True)
    say("The sandbox is gone. `tally sandbox up` starts one that stays.")


def say(message: str) -> None:
    print(message, flush=True)


if __name__ == "__main__":
    try:
        demo()
    except TallyError as error:
        sys.exit(f"make demo: {error}")
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
