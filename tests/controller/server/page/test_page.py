"""The page in Chromium, on a real server and controller. Any error in the browser's console fails a test."""

import re
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect

from tests.support import stories
from tests.support.browser import chromium
from tests.support.installation import API, Installation
from tests.support.server import EDIT, VIEW, Server, new_account

PATIENCE = 120_000
WIDE = 400
expect.set_options(timeout=PATIENCE)

RELEASE = """
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: release}
spec:
  entrypoint: main
  arguments:
    parameters: [{name: version}, {name: code, value: "1", enum: ["0", "1"]}]
  templates:
    - name: main
      steps:
        - - {name: approve, template: approve}
        - - name: ship
            template: ship
            arguments:
              parameters: [{name: verdict, value: "{{steps.approve.outputs.parameters.verdict}}"}]
    - name: approve
      suspend: {}
      outputs:
        parameters: [{name: verdict, valueFrom: {supplied: {}}}]
    - name: ship
      inputs: {parameters: [{name: verdict}]}
      container:
        image: busybox
        command: [sh, -c, 'echo "$0 {{workflow.parameters.version}}"; exit {{workflow.parameters.code}}']
        args: ["{{inputs.parameters.verdict}}"]
"""
CHATTY = """
entrypoint: main
synchronization: {mutexes: [{name: stage}]}
templates:
  - name: main
    container:
      image: busybox
      command: [sh, -c, 'trap exit TERM; for n in $(seq 600); do printf "\\033[1mline $n\\n"; sleep 1; done']
"""


@pytest.fixture(scope="module")
def site(real_sandbox, real_role, tmp_path_factory, route):
    installation = Installation(real_sandbox, real_role, tmp_path_factory.mktemp("page"), route)
    namespace = installation.namespace
    runs = {
        "failed": stories.nightly("failed", namespace, labels={"team": "data"}),
        "good": stories.nightly("good", namespace, fails=False, day="2026-02-28", shards=WIDE),
        "retried": stories.nightly("retried", namespace),
        "hostile": stories.hostile("hostile", namespace),
    }
    stories.retry(runs["retried"])
    stories.record(installation.database_url, *runs.values())
    try:
        installation.start()
        with Server(installation) as server, chromium() as browser:
            account = new_account(installation, EDIT)
            context = browser.new_context(base_url=server.url, viewport={"width": 1440, "height": 900})
            context.set_default_timeout(PATIENCE)
            page = context.new_page()
            page.goto(f"/sign-in#token={account.token}")
            expect(page.get_by_role("heading", name="Runs")).to_be_visible()
            yield SimpleNamespace(
                installation=installation,
                namespace=namespace,
                runs=runs,
                server=server,
                browser=browser,
                page=page,
            )
    finally:
        installation.close()


def watched(page):
    """Gives the page, and then fails on what it logged. The browser logs each refusal by the server too."""
    errors = []
    listeners = {
        "console": lambda message: errors.append(message.text) if message.type == "error" else None,
        "pageerror": lambda error: errors.append(error.stack),
        "dialog": lambda dialog: (errors.append(f"alert: {dialog.message}"), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert [
        each for each in errors if not re.match(r"Failed to load resource: .* of 40[0134]|.*DISCONN", each)
    ] == []


@pytest.fixture
def page(site):
    yield from watched(site.page)


@pytest.fixture
def stranger(site):
    with site.browser.new_context(base_url=site.server.url) as context:
        context.set_default_timeout(PATIENCE)
        yield from watched(context.new_page())


def visit(site, name, query=""):
    site.page.goto(f"/workflows/{site.namespace}/{name}?{query}")


def figure(page, name):
    return page.locator(".head").filter(has=page.locator(".name").get_by_text(name, exact=True))


def section(page, heading):
    return page.locator(".panel section").filter(has=page.get_by_role("heading", name=heading, exact=True))


def confirm(page, verb):
    page.get_by_role("dialog").get_by_role("button", name=verb, exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def act(page, verb):
    page.get_by_role("link", name=verb, exact=True).click()
    confirm(page, verb)


def test_a_stranger_signs_in_lands_where_they_were_going_and_is_told_what_they_may_not_do(site, stranger):
    stranger.goto(f"/workflows/{site.namespace}/failed?do=resubmit")
    token = stranger.get_by_label("Kubernetes token")
    token.fill("not-a-token")
    token.press("Enter")
    expect(stranger.get_by_role("alert")).to_contain_text("does not accept this token")
    token.fill(new_account(site.installation, VIEW).token)
    token.press("Enter")
    stranger.get_by_role("dialog").get_by_role("button", name="Resubmit").click()
    expect(stranger.get_by_role("alert")).to_contain_text(re.compile("may not|forbidden"))
    stranger.goto("/workflows/kube-system")
    expect(stranger.get_by_role("alert")).to_contain_text("You may not see this")
    stranger.goto(f"/workflows/{site.namespace}/absent")
    expect(stranger.get_by_role("alert")).to_contain_text("Not found")
    stranger.get_by_role("button", name="Sign out").click()
    expect(token).to_be_visible()
    stranger.goto("/workflows")
    expect(token).to_be_visible()


def test_the_list_filters_by_keyboard_and_the_address_remembers(site, page):
    rows = page.locator("[data-row]")
    page.goto("/")
    expect(page.get_by_role("row", name="failed").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("no such")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("goo")
    expect(rows).to_have_text(["good"])
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_title("good · Tallyflow")
    page.go_back()
    page.reload()
    expect(page.get_by_label("Name", exact=True)).to_have_value("goo")
    expect(rows).to_have_text(["good"])
    light = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    page.keyboard.press("t")
    expect(page.locator("body")).not_to_have_css("background-color", light)


def test_the_list_keeps_its_rows_through_an_outage_and_says_so(site, page):
    page.goto("/workflows?labels=team%3Ddata")
    expect(page.locator("[data-row]")).to_have_text(["failed"])
    page.context.set_offline(True)
    expect(page.get_by_text("Not up to date")).to_be_visible()
    expect(page.locator("[data-row]")).to_have_text(["failed"])
    page.context.set_offline(False)
    expect(page.get_by_text("Not up to date")).to_have_count(0)


def test_why_leads_from_a_failed_run_to_the_attempt_at_fault(site, page):
    visit(site, "failed")
    expect(figure(page, "join")).to_have_attribute("data-phase", "Failed")
    above, below = (figure(page, name).bounding_box() for name in ("plan", "join"))
    assert above["y"] + above["height"] < below["y"]
    section(page, "Why").get_by_role("link", name="join(1) Failed").click()
    expect(section(page, "Attempts").get_by_role("link")).to_have_count(2)
    expect(section(page, "Inputs")).to_contain_text("2026-03-01")
    expect(section(page, "Details")).to_contain_text("etl/spark:3.5.1")
    page.get_by_role("link", name="Its events").click()
    expect(page.get_by_role("cell", name="exited with code 137")).to_have_count(1)
    page.keyboard.press("4")
    expect(page.locator(".manifest")).to_contain_text("onExit: notify")


def test_the_slider_replays_a_run_through_its_retry(site, page):
    entries = site.runs["retried"].entries
    join = [each for each in entries if each.node and each.node.plan.display_name == "join"]
    failed = next(each.record.seq for each in join if each.node.phase == "Failed")
    visit(site, "retried")
    expect(figure(page, "join")).to_have_attribute("data-phase", "Succeeded")
    page.get_by_role("slider").fill(str(failed))
    expect(figure(page, "join")).to_have_attribute("data-phase", "Failed")
    expect(figure(page, "join")).to_contain_text("2 attempts")
    page.keyboard.press("[")
    expect(figure(page, "join")).to_have_attribute("data-phase", "Running")
    expect(page).to_have_url(re.compile(rf"seq={failed - 1}$"))
    page.get_by_role("slider").fill(str(join[0].record.seq - 1))
    expect(figure(page, "join")).to_have_attribute("data-phase", "Unstarted")
    page.keyboard.press("p")
    expect(figure(page, "publish")).to_have_attribute("data-phase", "Succeeded")
    expect(page).not_to_have_url(re.compile("seq="))


def test_a_wide_loop_is_folded_and_any_item_can_be_reached(site, page):
    visit(site, "good")
    expect(figure(page, "extract")).to_contain_text(str(WIDE))
    assert page.locator(".graph a").count() < 20
    figure(page, "extract").click()
    page.get_by_label("Find by name").fill(f"({WIDE - 1}:")
    section(page, "Items").get_by_role("link", name=f"item {WIDE - 1}").click()
    expect(section(page, "Inputs")).to_contain_text(str(WIDE - 1))

    page.keyboard.press("2")
    expect(page.locator(".lane.critical .name")).to_have_text(
        ["plan", "item 7", "attempt 1", "publish", "onExit"]
    )
    page.get_by_role("button", name="Unfold extract").click()
    expect(page.locator(".lane").get_by_text("item 8", exact=True)).to_be_visible()
    assert page.locator(".lane").count() < WIDE / 4
    page.locator(".lanes .window").evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
    expect(page.locator(".lane").get_by_text(f"item {WIDE - 1}")).to_be_visible()


def test_markup_in_a_run_stays_text_in_every_view(site, page):
    item = next(
        node for node in site.runs["hostile"].state.nodes.values() if node.pod and node.plan.index == 0
    )
    markup = stories.HOSTILE.partition('"')[0]
    spelt_out = stories.HOSTILE.replace("\u202e", r"\u202e")
    page.goto("/workflows?name=hostile")
    expect(page.get_by_role("cell", name=markup)).to_be_visible()
    for view in ("graph", "timeline", "events", "manifest"):
        visit(site, "hostile", f"view={view}&node={item.id}")
        expect(page.locator(".tab")).to_contain_text(markup)
        expect(section(page, "Inputs").locator("code")).to_have_text(spelt_out)
        expect(page.locator("main :is(img, script)")).to_have_count(0)


def test_two_ticked_runs_are_compared(site, page):
    page.goto("/workflows")
    page.get_by_label("Compare good").check()
    page.get_by_label("Compare failed").check()
    page.get_by_role("link", name="Compare the two").click()
    expect(page.get_by_role("row", name="(workflow) day").locator("mark")).to_have_text(
        ["2026-02-28", "2026-03-01"]
    )


def test_a_template_is_submitted_resumed_with_an_output_and_retried_after_its_preview(site, page):
    path = f"{API}/namespaces/{site.namespace}/workflowtemplates"
    site.installation.sandbox.request("POST", path, yaml.safe_load(RELEASE))
    phase = page.locator(".run-head .badge")
    page.goto("/templates")
    page.get_by_role("link", name="Submit release").click()
    page.get_by_label("version").fill("v7")
    confirm(page, "Submit")
    expect(figure(page, "approve")).to_have_attribute("data-phase", "Suspended")

    page.get_by_role("link", name="Resume", exact=True).click()
    page.get_by_label("verdict").fill("<b>ship</b>")
    confirm(page, "Resume")
    expect(phase).to_have_text("Failed")
    figure(page, "ship").click()
    expect(page.get_by_label("Log", exact=True)).to_have_text("<b>ship</b> v7")

    page.get_by_role("link", name="Retry", exact=True).click()
    expect(page.locator(".preview .name")).to_have_text(["[1].ship"])
    page.get_by_role("dialog").get_by_label("code").fill("0")
    confirm(page, "Retry")
    expect(phase).to_have_text("Succeeded")
    expect(section(page, "Attempts").locator(".name")).to_have_text(["run 1", "run 2"])


def test_a_log_flows_while_another_run_waits_for_the_lock_and_both_can_be_ended(site, page):
    phase, log = page.locator(".run-head .badge"), page.get_by_label("Log", exact=True)
    page.goto("/workflows?name=chatty")
    expect(page.get_by_text("No run matches")).to_be_visible()
    site.installation.submit(CHATTY, "chatty")
    page.get_by_role("link", name="chatty").click()
    figure(page, "chatty").click()
    expect(log).to_contain_text(re.compile("^line 1"))
    expect(log).to_contain_text(f"line {log.inner_text().count('line') + 1}")

    site.installation.submit(CHATTY, "patient")
    page.get_by_role("link", name="Locks").click()
    expect(page.get_by_text("1 of 1 held, 1 waiting")).to_be_visible()
    page.get_by_role("link", name="patient").click()
    expect(section(page, "Why").get_by_role("link", name="chatty").first).to_be_visible()
    act(page, "Suspend")
    expect(phase).to_have_text("Suspended")
    act(page, "Resume")
    expect(phase).not_to_have_text("Suspended")
    act(page, "Terminate")
    expect(phase).to_have_text("Failed")
    visit(site, "chatty")
    act(page, "Stop")
    expect(section(page, "Why")).to_contain_text("spec.shutdown was set to Stop")
    expect(phase).to_have_text("Failed")


def test_a_cron_workflow_shows_its_ticks_and_can_be_suspended(site, page):
    path = f"{API}/namespaces/{site.namespace}/cronworkflows"
    site.installation.sandbox.request("POST", path, stories.cron("often", "@every 3s"))
    page.goto("/cron")
    page.get_by_role("link", name="often").click()
    expect(page.get_by_role("link", name=re.compile(r"often-\d+")).first).to_be_visible()
    act(page, "Suspend")
    expect(page.locator(".heading .badge")).to_have_text("Suspended")
