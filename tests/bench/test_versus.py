"""The arithmetic of the side-by-side benchmark, which decides what the docs may claim."""

from types import SimpleNamespace
from xml.etree import ElementTree

import msgspec
import pytest

from bench.versus import results, session, table
from bench.versus.contenders.argo import Argo
from bench.versus.plot import plot
from bench.versus.results import Measurement, Sample, compare
from bench.versus.row import Line
from bench.versus.rows import ROWS
from bench.versus.work import Work


def measured(row="burst", figure="rate", scale=1, **runs):
    samples = [
        Sample(name.replace("_", "-"), (0.5, 2), {figure: value}, run=run)
        for name, values in runs.items()
        for run, value in enumerate(values)
    ]
    return Measurement(row, scale, "a machine", samples)


@pytest.mark.parametrize(
    ("more", "rival", "ratio"), [(True, "argo-tuned", 0.25), (False, "argo-defaults", 2)]
)
def test_the_ratio_is_against_argos_best_setting(more, rival, ratio):
    found = measured(tallyflow=[10, 10, 10], bare=[1], argo_defaults=[20], argo_tuned=[5, 40, 41])
    comparison = compare(found, Line("rate", "", "", times=2, more_is_better=more))
    assert (comparison.rival, comparison.ratio, comparison.met) == (rival, ratio, ratio >= 2)


def test_figures_are_compared_only_within_a_run():
    found = measured(tallyflow=[10, 20, 30, 1000], argo_tuned=[20, 100, 60])
    comparison = compare(found, Line("rate", "", "", times=3))
    assert (comparison.ratios, comparison.ratio, comparison.met) == ([2, 5, 2], 2, False)


def test_a_run_that_tallyflow_did_not_finish_misses_the_target():
    found, line = measured(tallyflow=[1], argo_tuned=[9, 9]), Line("rate", "", "", times=2)
    assert compare(found, line).met is True
    found.samples.append(Sample("tallyflow", (1, 1), failure="not done in 60 s", run=1))
    assert compare(found, line).met is False


def test_beating_the_bare_api_server_does_not_meet_a_target_set_against_argo():
    found = measured(tallyflow=[1], bare=[5])
    found.samples.append(Sample("argo-tuned", (1, 1), failure="not done in 60 s"))
    comparison = compare(found, Line("rate", "", "", times=2))
    assert (comparison.rival, comparison.ratio, comparison.met) == ("bare", 5, None)
    assert "not done in 60 s" in table.details([found])


def test_of_argos_settings_only_the_best_is_run_again():
    found = measured(tallyflow=[9], bare=[10], argo_defaults=[1], argo_tuned=[3], argo_offload=[4])
    contenders = [SimpleNamespace(name=name) for name in found.contenders]
    again = session.worth_repeating(ROWS["burst"], contenders, found)
    assert [each.name for each in again] == ["tallyflow", "bare", "argo-offload"]


def test_a_limit_holds_however_good_the_ratio():
    found = measured(tallyflow=[301], argo_tuned=[9000])
    assert compare(found, Line("rate", "", "", times=1, limit=300)).met is False


def test_the_table_states_scale_spread_misses_and_rows_not_run():
    found = measured(scale=0.2, tallyflow=[2900, 3000, 3300], bare=[4000] * 3, argo_tuned=[2000] * 3)
    text = table.summary([found])
    assert "1,000 one-pod workflows at once (scale 0.2)" in text
    assert "| 3,000 (2,900 to 3,300) | 2,000, argo-tuned | 1.5x (1.45 to 1.65) | 2x | **no** |" in text
    assert "| 0.75x (0.725 to 0.825) | 0.7x | yes |" in text
    assert "| One fan-out of 10,000 |  | not run |" in text
    words = list(ElementTree.fromstring(plot([found])).itertext())
    assert "1.5x" in words
    assert "0.75x" not in words


def test_a_new_measurement_replaces_only_that_of_its_row_and_scale(tmp_path):
    small, large, again = (measured(scale=scale, tallyflow=[n]) for n, scale in enumerate((0.1, 1, 0.1)))
    for each in (small, large, again):
        results.record(tmp_path / "results.json", each)
    assert results.load(tmp_path / "results.json") == [again, large]


@pytest.mark.parametrize("size", [20_000, 200_000])
def test_a_spec_has_the_size_that_the_table_says(size):
    spec = Work("long", length=50, size=size).manifest()["spec"]
    assert len(msgspec.json.encode(spec)) == pytest.approx(size, rel=0.05)


def test_argo_is_not_started_on_the_machines_network(tmp_path):
    with pytest.raises(RuntimeError, match="every interface"):
        Argo("argo-defaults", tmp_path / "absent", tmp_path / "absent").start(trial=None)
