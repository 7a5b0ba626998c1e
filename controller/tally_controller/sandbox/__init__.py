"""A private Kubernetes and Postgres on this machine. Start reading at `api`.

caller (api, startup)   installs the tools, writes a plan, and starts components in order
keeper                  outlives the caller and the sandbox, and clears up after both
supervisor              runs the components; with a real node, inside namespaces of its own
"""

import os

from tally_controller.sandbox.errors import WAYS_ON, SandboxError

if os.name != "posix":  # The modules here could not even be imported.
    raise SandboxError(f"the sandbox runs only on Linux: {WAYS_ON}")
