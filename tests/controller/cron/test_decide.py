"""What becomes of each tick."""

import msgspec
import pytest

from tally_controller.cron import backfill
from tally_controller.cron.children import Setback, active, surplus
from tally_controller.cron.decide import MOST_TICKS, Look, decide
from tally_controller.cron.definition import CATCH_UP, check
from tally_controller.cron.objects import LAST_SCHEDULE, CronObject, moment, status_patch, workflow_for
from tally_controller.cron.review import review
from tally_ledger.ticks import Outcome, Sighting, Source, Tick
from tally_schema.errors import BadInput
from tally_schema.settings import Settings
from tests.support.manifests import shell, spec

START = 1_767_225_600  # the first second of 2026
HOUR, DAY = 3600, 86_400


def document(metadata=None, status=None, **fields):
    own = {"name": "job", "namespace": "team", "uid": "u", "creationTimestamp": moment(START).isoformat()}
    fields = {"schedules": ["@hourly"], "workflowSpec": spec(shell("main"))} | fields
    return {"metadata": own | (metadata or {}), "spec": fields, "status": status}


class Story:
    """A CronWorkflow with a controller that does at once what was decided. Times count from its creation."""

    def __init__(self, metadata=None, status=None, *, first_seen=0, **fields):
        self.body, self.state = document(metadata, status, **fields), None
        self.rows, self.workflows, self.setbacks, self.creating = {}, {}, {}, True
        self.at(first_seen)

    @property
    def cron(self):
        return msgspec.convert(self.body, CronObject)

    @property
    def outcomes(self):
        return {at - START: str(tick.outcome) for at, tick in sorted(self.rows.items())}

    def reason(self, seconds):
        return self.rows[START + seconds].reason

    def at(self, seconds, **edits):
        self.body["spec"] |= edits
        self.now = moment(START + seconds)
        verdict = review(self.cron, Settings())
        while True:
            known = {child.name for child in self.state.children} if self.state else set()
            seen = {name: each for name, each in self.workflows.items() if name in known}
            queue = [tick for _, tick in sorted(self.rows.items()) if tick.outcome is Outcome.QUEUED]
            self.decision = decide(self.cron, verdict, self.state, Look(seen, self.setbacks, queue), self.now)
            if self.decision.state == self.state:
                return self
            self.state = self.decision.state
            self.rows |= {tick.at: tick for tick in self.decision.ticks}
            for child in self.state.children if self.creating else ():
                self.workflows.setdefault(child.name, Sighting(name=child.name, uid=child.name))

    def finish(self, seconds, *, succeeded=True, gone=False):
        for child in active(self.state):
            self.workflows[child.name] = Sighting(
                name=child.name,
                uid=child.uid,
                finished_at=moment(START + seconds),
                succeeded=succeeded,
                gone=gone,
            )
        return self.at(seconds)


def test_a_tick_runs_once_when_it_is_due_and_not_before():
    story = Story().at(HOUR - 1)
    assert (story.outcomes, story.decision.wake_at) == ({}, START + HOUR)
    story.at(HOUR).at(HOUR + 1).at(HOUR - 5).at(HOUR + 2)  # another replica's clock may be behind
    assert (story.outcomes, list(story.workflows)) == ({HOUR: "ran"}, [f"job-{START + HOUR}"])


@pytest.mark.parametrize(
    ("deadline", "late", "outcome"),
    [
        (0, 30, "ran"),
        (0, 31, "missed"),
        (600, 599, "ran"),
        (600, 600, "missed"),
        (15, 20, "missed"),
        (1, 9, "ran"),
    ],
)
def test_of_the_ticks_in_an_outage_the_last_runs_if_it_is_not_too_late(deadline, late, outcome):
    story = Story(startingDeadlineSeconds=deadline).at(3 * HOUR + late)
    assert story.outcomes == {HOUR: "missed", 2 * HOUR: "missed", 3 * HOUR: outcome}


def test_a_long_outage_takes_one_bounded_decision():
    story = Story(schedules=["@every 1s"], concurrencyPolicy="Forbid").at(365 * DAY)
    assert story.outcomes == dict.fromkeys(range(1, MOST_TICKS + 1), "missed") | {365 * DAY: "ran"}
    assert "before 2027-01-01T00:00:00Z, which have no rows" in story.reason(MOST_TICKS)


def test_catching_up_runs_every_missed_tick_oldest_first_and_a_few_at_a_time():
    story = Story({"annotations": {CATCH_UP: "2"}}).at(4 * HOUR)
    assert list(story.outcomes.values()) == ["ran", "ran", "queued", "ran"]
    assert set(story.finish(4 * HOUR + 1).outcomes.values()) == {"ran"}
    assert story.state.last_run == START + 4 * HOUR
    long = Story({"annotations": {CATCH_UP: "true"}}, schedules=["* * * * *"], concurrencyPolicy="Forbid").at(
        DAY
    )
    assert list(long.outcomes.values()) == ["ran"] + ["queued"] * (24 * 60 - 1)


def test_forbid_counts_a_workflow_that_is_yet_to_be_created():
    story = Story(concurrencyPolicy="Forbid")
    story.creating = False
    assert story.at(HOUR).at(2 * HOUR).outcomes == {HOUR: "starting", 2 * HOUR: "skipped"}
    assert story.reason(2 * HOUR) == f"concurrencyPolicy is Forbid, and job-{START + HOUR} is active"


@pytest.mark.parametrize(("freed", "outcome"), [(59, "ran"), (60, "skipped")])
def test_a_skipped_tick_still_runs_if_the_way_clears_before_its_deadline(freed, outcome):
    forbidden = Story(concurrencyPolicy="Forbid", startingDeadlineSeconds=60).at(HOUR).at(2 * HOUR)
    assert forbidden.finish(2 * HOUR + freed).outcomes[2 * HOUR] == outcome
    suspended = Story(suspend=True, startingDeadlineSeconds=60).at(HOUR)
    assert suspended.reason(HOUR) == "the CronWorkflow is suspended"
    assert suspended.at(HOUR + freed, suspend=False).outcomes == {HOUR: outcome}


def test_replace_marks_the_active_ones():
    story = Story(concurrencyPolicy="Replace").at(HOUR).finish(HOUR + 1).at(2 * HOUR).at(3 * HOUR)
    assert [child.replaced for child in story.state.children] == [False, True, False]


def test_an_edited_schedule_makes_up_for_nothing():
    story = Story(startingDeadlineSeconds=DAY).at(HOUR - 10, schedules=["*/10 * * * *"])
    assert story.at(HOUR).outcomes == {HOUR: "ran"}


def test_argos_recipe_runs_once_in_the_hour_that_repeats():
    condition = (
        "{{= cronworkflow.lastScheduledTime == nil"
        " || (now() - cronworkflow.lastScheduledTime).Seconds() > 7200 }}"
    )
    first = 297 * DAY + 1800  # 01:30 in London on 25 October
    story = Story(first_seen=first - 60, schedules=["30 1 * * *"], timezone="Europe/London", when=condition)
    story.at(first).at(first + HOUR).at(first + DAY + HOUR)
    assert list(story.outcomes.values()) == ["ran", "skipped", "ran"]
    assert story.reason(first + HOUR) == "when is false"


@pytest.mark.parametrize(
    ("condition", "outcome"),
    [
        ("{{cronworkflow.labels.tier}} == gold && {{cronworkflow.failed}} < 1", "ran"),
        ("{{= cronworkflow.labels['app.kubernetes.io/name'] == cronworkflow.name }}", "ran"),
        ("{{= cronworkflow.annotations.note != cronworkflow.namespace }}", "skipped"),
        ("{{cronworkflow.labels.absent}} == x", "failed"),
    ],
)
def test_when_sees_the_cron_workflow(condition, outcome):
    metadata = {"labels": {"tier": "gold", "app.kubernetes.io/name": "job"}, "annotations": {"note": "team"}}
    story = Story(metadata, when=condition).at(HOUR)
    assert story.outcomes == {HOUR: outcome}
    assert bool(story.state.submission_error) == bool(story.state.failed) == (outcome == "failed")


def test_it_stops_until_the_expression_is_edited():
    story = Story(stopStrategy={"expression": "cronworkflow.failed == 2"})
    story.at(HOUR).finish(HOUR + 1, succeeded=False, gone=True).at(2 * HOUR).finish(
        2 * HOUR + 1, succeeded=False
    )
    patch = status_patch(story.cron, story.at(5 * HOUR).state, "")
    assert (patch["status"]["phase"], patch["status"]["failed"], len(story.rows)) == ("Stopped", 2, 2)
    assert patch["metadata"]["labels"] == {"cronworkflows.argoproj.io/completed": "true"}
    story.at(6 * HOUR - 1, stopStrategy={"expression": "cronworkflow.failed == 3"}).at(6 * HOUR)
    assert story.outcomes == {HOUR: "ran", 2 * HOUR: "ran", 6 * HOUR: "ran"}


def test_history_limits_spare_the_latest():
    story = Story(failedJobsHistoryLimit=0)
    for hour in range(1, 7):
        story.at(hour * HOUR).finish(hour * HOUR + 1, succeeded=hour != 5)
    doomed = surplus(story.at(7 * HOUR).state, story.cron.define().spec)
    assert sorted((child.tick - START) // HOUR for child in doomed) == [1, 2, 5]


def test_a_workflow_that_is_deleted_while_it_runs_is_not_counted():
    story = Story().at(HOUR)
    story.workflows.clear()
    story.creating = False
    assert (story.at(HOUR + 1).state.children, story.state.failed, story.outcomes) == ((), 0, {HOUR: "ran"})


def test_a_refused_workflow_fails_its_tick_until_another_is_created():
    story = Story()
    story.creating, story.setbacks = False, {f"job-{START + HOUR}": Setback("denied\0", final=True)}
    assert (story.at(HOUR).outcomes, story.state.failed) == ({HOUR: "failed"}, 1)
    [condition] = status_patch(story.cron, story.state, "")["status"]["conditions"]
    assert (condition["type"], condition["message"]) == (
        "SubmissionError",
        "Failed to submit Workflow: denied\ufffd",
    )
    story.creating = True
    assert not story.at(2 * HOUR).state.submission_error


def test_it_goes_on_from_where_argo_left_it():
    status = {"lastScheduledTime": moment(START + 5 * HOUR).isoformat(), "succeeded": 5}
    story = Story({"annotations": {LAST_SCHEDULE: "@hourly"}}, status, first_seen=7 * HOUR + 1)
    assert (story.outcomes, story.state.succeeded) == ({6 * HOUR: "missed", 7 * HOUR: "ran"}, 5)
    assert Story(status=status, first_seen=5 * HOUR + 1).outcomes == {}
    assert Story(status={"succeeded": "many"}, first_seen=DAY + 60).outcomes == {}


def test_a_backfill_is_held_by_suspension_and_sees_its_own_time():
    story = Story(suspend=True, when="{{= now().Hour() != 22 }}")
    for at in (START - 3 * HOUR, START - 2 * HOUR, START - HOUR, START):
        story.rows[at] = Tick(at=at, outcome=Outcome.QUEUED, source=Source.BACKFILL, at_once=2)
    assert set(story.at(1).outcomes.values()) == {"queued"}
    assert list(story.at(2, suspend=False).outcomes.values()) == ["ran", "skipped", "ran", "queued"]


def test_a_backfill_includes_both_ends_and_is_bounded():
    cron, now = Story().cron, moment(START + 2 * HOUR)
    first, last = backfill.span(moment(START), moment(START + DAY), now)
    assert backfill.ticks_in(cron, first, last) == [START, START + HOUR, START + 2 * HOUR]
    with pytest.raises(BadInput, match="more than 10,000 ticks"):
        backfill.ticks_in(cron, 0, START)


def test_the_workflow_has_argos_name_and_marks():
    argo = "workflows.argoproj.io/"
    labels = {f"{argo}creator": "ann", f"{argo}controller-instanceid": "blue", "private": "x"}
    given = {
        "labels": {"a": "b"},
        "annotations": {"c": "d"},
        "finalizers": ["e/f"],
        "creationTimestamp": None,
    }
    made = workflow_for(Story({"labels": labels}, workflowMetadata=given).cron, moment(START))["metadata"]
    del labels["private"]
    assert made["labels"] == labels | {f"{argo}cron-workflow": "job", "a": "b"}
    assert made["annotations"] == {f"{argo}scheduled-time": "2026-01-01T00:00:00Z", "c": "d"}
    assert (made["name"], made["finalizers"], made["ownerReferences"][0]["uid"]) == (
        f"job-{START}",
        ["e/f"],
        "u",
    )


def test_a_bad_workflow_spec_skips_ticks_and_says_why():
    story = Story(workflowSpec=spec(shell("main"), entrypoint="gone")).at(HOUR)
    assert story.outcomes == {HOUR: "skipped"}
    assert story.reason(HOUR) == story.decision.spec_error
    assert story.reason(HOUR).startswith("spec.workflowSpec.entrypoint: ")
    assert Story(workflowSpec={"workflowTemplateRef": {"name": "elsewhere"}}).at(HOUR).outcomes == {
        HOUR: "ran"
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"schedules": ["@daily", "0 0 * * 7"]},
            'spec.schedules[1]: "0 0 * * 7" is malformed: the day of the week',
        ),
        ({"schedules": None, "schedule": "* * *"}, "spec.schedule: "),
        ({"schedules": []}, "spec.schedules: must have from 1 to 100"),
        ({"schedules": "@daily"}, "spec.schedules: "),
        ({"schedule": "@daily"}, "spec.schedule: cannot be used together"),
        ({"timezone": "Mars/Olympus"}, "spec.timezone: unknown time zone"),
        ({"timezone": "UTC", "schedules": ["TZ=UTC @daily"]}, "spec.schedules[0]: names a time zone"),
        ({"timeZone": "UTC"}, 'spec.timeZone: unknown field "timeZone"; did you mean "timezone"?'),
        ({"concurrencyPolicy": "forbid"}, "spec.concurrencyPolicy: must be Allow, Forbid or Replace"),
        ({"startingDeadlineSeconds": -1}, "spec.startingDeadlineSeconds: must not be negative"),
        ({"when": "{{workflow.name}} == x"}, 'spec.when: unknown variable "workflow.name"'),
        ({"when": "1 =="}, "spec.when: Invalid 'when' expression"),
        ({"stopStrategy": {"condition": "true"}}, 'spec.stopStrategy: must have an "expression"'),
        ({"stopStrategy": {"expression": "failed > 1"}}, "spec.stopStrategy.expression: unknown variable"),
        ({"workflowMetadata": {"label": {}}}, "spec.workflowMetadata.label: unknown field"),
        ({"workflowSpec": None}, "spec.workflowSpec: is required"),
        ({"metadata": {"name": "x" * 53}}, "metadata.name: must not be more than 52"),
        ({"metadata": {"annotations": {CATCH_UP: "yes"}}}, f'metadata.annotations["{CATCH_UP}"]: must be'),
    ],
)
def test_a_fault_in_its_own_fields_is_named_and_nothing_runs(fields, message):
    [problem] = check(document(**fields))
    assert str(problem).startswith(message)
    story = Story(**fields).at(DAY)
    assert (story.outcomes, story.decision.spec_error) == ({}, str(problem))
