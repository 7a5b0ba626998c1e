"""From a template to a pod, and from the pod's last words back to the step's outputs."""

from tally_controller.engine.podspec.build import POD_FINALIZER, build_pod
from tally_controller.engine.podspec.executor import uses_executor
from tally_controller.engine.podspec.plan import HELPER, INIT, MAIN, PodPlan, PodSpecError
from tally_controller.engine.podspec.progress import read_progress, reports_progress
from tally_controller.engine.podspec.removal import removal_pod
from tally_controller.engine.podspec.report import InLog, Report, ReportError, read_log, read_report

__all__ = [
    "HELPER",
    "INIT",
    "MAIN",
    "POD_FINALIZER",
    "InLog",
    "PodPlan",
    "PodSpecError",
    "Report",
    "ReportError",
    "build_pod",
    "read_log",
    "read_progress",
    "read_report",
    "removal_pod",
    "reports_progress",
    "uses_executor",
]
