"""A step's own account of how far it is: from ARGO_PROGRESS_FILE, through the helper's log."""

import re

from tally_controller.engine import names
from tally_schema.manifest import Template

VARIABLE = "ARGO_PROGRESS_FILE"
_LINE = re.compile(rb"^progress ([0-9]{1,18})/([0-9]{1,18})\n", re.MULTILINE)


def reports_progress(template: Template) -> bool:
    """Watching the file takes a helper, so only a step that shows some sign of writing it gets one."""
    bodies = (template.container, template.script, template.container_set)
    return names.PROGRESS in template.metadata.annotations or VARIABLE in repr(bodies)


def read_progress(log_tail: bytes) -> str:
    """The latest valid `N/M` in the end of the helper's log, or nothing."""
    for done, total in reversed(_LINE.findall(log_tail)):
        if int(done) <= int(total) > 0:
            return f"{int(done)}/{int(total)}"
    return ""
