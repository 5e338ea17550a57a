"""When two results count as the same."""

from statistics import mean, stdev

import pytest

from harness.compare.stored import compare
from harness.declaration.metric import MetricOptions
from harness.records.key import Key
from harness.records.receipt import Metric, Receipt


def run(value, digits, n=100, recomputed=False, **fields):
    metric = Metric(value=value, digits=digits, n=n, evidence=["printed", "recomputed"][: 1 + recomputed])
    return Receipt(id="x", experiment="trial", status="passed", metrics={"m": metric}, **fields)


def by_model(**values):
    metrics = {Key("m", {"model": k}): Metric(value=v, digits=2, n=9, by={"model": k}) for k, v in values.items()}
    return Receipt(id="x", experiment="trial", status="passed", metrics=metrics)


def seeded(*values, first=0):
    metric = Metric(value=mean(values), values=list(values), sd=stdev(values), digits=2, n=100)
    seeds = {"seeds": list(range(first, first + len(values)))}
    return Receipt(id="x", experiment="trial", status="passed", metrics={"m": metric}, declaration=seeds)


NOISE = {"m": MetricOptions(tolerance="noise")}


@pytest.mark.parametrize(
    "stored, new, options, same",
    [
        (run(0.90, 2), run(0.9042, 4), {}, True),
        (run(0.90, 2), run(0.9062, 4), {}, False),
        (run(0.9000, 4), run(0.9001, 4), {}, False),
        (run(0.9, 4), run(0.9, 4, n=99), {"tolerance": 1}, False),
        (run(0.9000, 4), run(0.9, 1), {}, False),
        (run(0.9000, 4), run(0.9, 1), {"tolerance": 0.01}, False),
        (run(0.9000, 4), run(0.90, 2), {"tolerance": 0.01}, True),
        (run(0.9, 4, recomputed=True), run(0.9, 1, recomputed=True), {}, True),
        (run(0.9, 4, recomputed=True), run(0.88, 1, recomputed=True), {}, False),
        (run(0.1 + 0.2, 17), run(0.3, 1), {}, True),
        (run(0.85, 2), run(0.86, 2), {"tolerance": 0.01}, True),
        (run(0.85, 2), run(0.87, 2), {"tolerance": 0.01}, False),
        (run(0.85, 2), run(0.851, 3), {"tolerance": 0}, False),
        (run(0.85, 2), run(85, 0), {}, False),
        (run(0.85, 2, rows="a"), run(0.85, 2, rows="b"), {}, False),
        (None, run(0.9042, 4), {"expect": "0.90"}, True),
        (None, run(0.9042, 4), {"expect": "0.900"}, False),
        (None, run(0.88, 1, recomputed=True), {"expect": "0.90"}, False),
        (None, run(0.88, 2), {"expect": "0.90", "tolerance": 0.03}, True),
    ],
)
def test_values_match_within_tolerance_or_rounding(stored, new, options, same):
    assert (not compare(new, stored, {"m": MetricOptions(**options)}).differences) == same


def test_a_difference_is_explained_by_what_changed_with_it():
    before = run(0.9, 2, command="a", code={"e.py": "1", "same.py": "1"}, packages={"numpy": "1.26"})
    after = run(0.8, 2, command="b", code={"e.py": "2", "same.py": "1"}, packages={"numpy": "2.1"})
    causes = "\n".join(compare(after, before, {}).causes)
    assert all(word in causes for word in ("`a`", "e.py", "numpy 1.26 -> 2.1")) and "same.py" not in causes
    assert "seed" in compare(run(0.8, 2), run(0.9, 2), {}).causes[0]


def test_a_match_that_rests_on_less_is_a_warning():
    before, after = run(0.9, 2, recomputed=True, checks={"split": "passed"}), run(0.9, 2, checks={"split": "off"})
    found = compare(after, before, {})
    assert not found.differences and "no longer recomputed" in found.warnings[0] and "split" in found.warnings[1]
    assert "0.83" in compare(run(0.83, 1, recomputed=True), run(0.8, 1, recomputed=True), {}).warnings[0]


@pytest.mark.parametrize("code, same", [("as it was", True), ("edited", False)])
def test_the_same_code_may_print_a_number_without_its_trailing_zeros(code, same):
    stored, new = run(0.8083, 4, code={"e.py": "as it was"}), run(0.8, 1, code={"e.py": code})
    assert (not compare(new, stored, {"m": MetricOptions(tolerance=0.02)}).differences) == same


def test_code_that_the_command_never_runs_is_no_cause():
    before = run(0.9, 2, code={"e.py": "1", "plot.py": "1"})
    both, idle = run(0.8, 2, code={"e.py": "2", "plot.py": "2"}), run(0.8, 2, code={"e.py": "1", "plot.py": "2"})
    assert compare(both, before, {}, lambda names: ["plot.py"]).causes == ["changed in code: e.py"]
    assert "only 1 file" in compare(idle, before, {}, lambda names: ["plot.py"]).causes[0]


def test_it_says_which_result_moved_by_how_much_and_against_which_tolerance():
    found = compare(by_model(svm=0.8, tree=0.75), by_model(svm=0.8, tree=0.7), {"m": MetricOptions(tolerance=0.01)})
    assert {key: each.matches for key, each in found.against_stored.items()} == {
        "m[model=svm]": True,
        "m[model=tree]": False,
    }
    (difference,) = found.differences
    assert difference.message == "m[model=tree] is 0.75, and was 0.70 when stored (+0.05; tolerance 0.01)"


@pytest.mark.parametrize(
    "old, new, shown, change",
    [
        (0.345679, 0.3457, ("0.345700", "0.345679"), "+0.000021"),
        (3e-9, 2e-9, ("0.000000002", "0.000000003"), "-0.000000001"),
    ],
)
def test_two_values_that_differ_never_look_alike(old, new, shown, change):
    compared = compare(run(new, 9), run(old, 9), {}).against_stored["m"]
    assert (compared.shown, compared.change) == (shown, change)


def test_a_key_that_appears_or_goes_is_a_difference_and_a_newly_declared_metric_is_not():
    found = compare(by_model(svm=0.8, knn=0.7), by_model(svm=0.8, tree=0.7), {})
    assert [difference.metric for difference in found.differences] == ["m[model=knn]", "m[model=tree]"]
    more = by_model(svm=0.8)
    more.metrics["speed"] = Metric(value=3, n=9)
    found = compare(more, by_model(svm=0.8), {})
    assert not found.differences and found.warnings == ["speed: new in this run, so compared with nothing"]


def test_each_key_is_held_to_its_own_expected_value():
    options = {"m": MetricOptions(by="model", expect={"svm": "0.80", "tree": "0.60", "knn": "0.50"})}
    found = compare(by_model(svm=0.8, tree=0.7, forest=0.9), None, options)
    assert {key: each.matches for key, each in found.against_expect.items()} == {
        "m[model=svm]": True,
        "m[model=tree]": False,
    }
    assert [difference.metric for difference in found.differences] == ["m[model=tree]", "m[model=knn]"]
    one_for_all = compare(by_model(svm=0.8, tree=0.7), None, {"m": MetricOptions(by="model", expect="0.8")})
    assert [difference.metric for difference in one_for_all.differences] == ["m[model=tree]"]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"expect": {"svm": 1}}, "none is declared"),
        ({"expect": {"svm": 1}, "by": ["model", "task"]}, "one level for each name"),
        ({"expect": {"svn": 1}, "by": {"model": ["svm"]}}, "did you mean `svm`"),
        ({"expect": {"svm": "high"}, "by": "model"}, "must be a number"),
        ({"expect": "nan"}, "must be a number"),
        ({"tolerance": "nois"}, "must be `noise` or a number"),
        ({"tolerance": -1}, "must be `noise` or a number"),
    ],
)
def test_an_expectation_that_cannot_be_meant_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        MetricOptions(**options)


def test_a_mean_within_the_stored_noise_matches_and_says_what_could_hide_there():
    stored = seeded(0.50, 0.52, 0.48, 0.51, 0.49)  # the sd is 0.0158, so the margin is 2.776 * 0.01
    found = compare(seeded(0.53, 0.52, 0.51, 0.55, 0.52), stored, NOISE)
    compared = found.against_stored["m"]
    assert not found.differences and compared.tolerance == "the noise of 5 stored seeds is ±0.028"
    assert compared.could_hide == pytest.approx(0.044, abs=0.0005)
    (difference,) = compare(seeded(0.53, 0.53, 0.52, 0.55, 0.52), stored, NOISE).differences
    assert "95% interval" in difference.message and "paired t over 5 seeds" in difference.message


def test_a_run_does_not_match_by_becoming_unstable():
    assert compare(seeded(0.1, 0.9, 0.2, 1.3, 0.5), seeded(0.50, 0.52, 0.48, 0.51, 0.49), NOISE).differences


@pytest.mark.parametrize("stored", [seeded(0.4, 0.6), seeded(0.5, 0.5, 0.5), run(0.5, 2)], ids=["two", "equal", "none"])
def test_without_stored_noise_only_rounding_is_allowed_for(stored):
    found = compare(seeded(0.51, 0.52, 0.53), stored, NOISE)
    assert found.differences and "3 stored seeds" in found.warnings[0]


def test_noise_does_not_loosen_a_published_value():
    new = seeded(0.4, 0.5, 0.6)
    (difference,) = compare(new, new, {"m": MetricOptions(tolerance="noise", expect="0.52")}).differences
    assert "only against the stored receipt" in difference.message


def test_other_seeds_are_not_paired():
    found = compare(seeded(0.6, 0.7, 0.8, first=10), seeded(0.4, 0.5, 0.6), {})
    assert found.against_stored["m"].interval_method == "Welch's t over 3 and 3 seeds"


@pytest.mark.parametrize("backend, warned", [("none", False), ("scripted", True)])
def test_only_an_agents_run_is_expected_to_be_sealed(backend, warned):
    stored = run(0.9, 2)
    stored.metrics["m"].evidence.append("sealed")
    assert bool(compare(run(0.9, 2, backend=backend), stored, {}).warnings) == warned
