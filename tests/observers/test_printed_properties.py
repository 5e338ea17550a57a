"""Whatever the value and its surroundings, the reader gives the printed number or none at all."""

import json

from harness.observers.printed import read_output, read_printed
from harness.records.observation import Observation, Unread
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.declaration.metric import MetricOptions

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

FORMS = st.sampled_from(
    [
        "{name}={value} n={n}",
        "{name}: {value} (n = {n:,})",
        "N={n}\t{name} {value}",
        "{name} = {value} ± 0.01 on {n} examples",
        "\x1b[1m{name}\x1b[0m: {value}, support: {n}",
        "{{'{name}': np.float64({value}), 'num_samples': {n}}}",
        '{{\n  "n": {n},\n  "{name}": {value}\n}}',
    ]
)
PREFIXES = st.sampled_from(["", "2026-03-01 10:00:01,532 INFO ", "[rank 0] ", "epoch 3/10 | ", "seed=7 lr=1e-3 "])
NAMES = st.sampled_from([("mse", "Mean squared error"), ("f1_macro", "macro-F1"), ("bleu", "BLEU"), ("r2", "R2")])
NOISE = st.lists(st.sampled_from(["loading 400 rows", "step 12/50 loss=0.31 n=32", "{", "| a | b |", "", "'"]))
BYSTANDERS = st.sampled_from(["epoch", "batch_size", "step", "seed", "n_estimators", "k", "top_n", "tokens", "fold"])
FRAGMENTS = ["model", "class", "fold", "svm", "\u00a0", "baseline"]
FRAGMENTS += ["accuracy", "acc", "n", "test", "support", "metric", "0.5", "120", "1e999", "nan", "0/0", "٣", "²", "İ"]
SOUP = st.lists(st.sampled_from(FRAGMENTS) | st.sampled_from(list(" \n\t=:,|%/(){}[]'\"±-.")), max_size=40).map("".join)


def read(text, name="accuracy", **options):
    return read_printed(text, name, MetricOptions(**options), "test")


@seeded
@given(FORMS, PREFIXES, NAMES, st.floats(-1e5, 1e5), st.integers(1, 6), st.sampled_from("fe"), st.integers(1), NOISE)
def test_what_is_printed_is_read_back(form, prefix, names, number, digits, style, n, noise):
    value, n = f"{number:.{digits}{style}}", n % 10**9 + 1
    line = prefix + form.format(name=names[1], value=value, n=n)
    observation = read("\n".join([*noise, line, *noise]), names[0])
    assert (observation.value, observation.n) == (float(value), n)


@seeded
@given(st.integers(1, 10**6).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), st.integers(0, 3))
def test_a_fraction_is_exact_however_its_percentage_is_rounded(fraction, digits):
    right, n = fraction
    observation = read(f"accuracy {right / n:.{digits}%} ({right}/{n})")
    assert (observation.value, observation.n) == (right / n, n)


@seeded
@given(st.dictionaries(BYSTANDERS, st.integers(1, 10**5)), st.sampled_from(["=", ": ", " "]), st.randoms())
def test_no_bystander_becomes_n(others, sign, random):
    fields = [*others.items(), ("accuracy", 0.75)]
    random.shuffle(fields)
    for text in " ".join(f"{key}{sign}{value}" for key, value in fields), json.dumps(dict(fields)):
        observation = read(text)
        assert (observation.value, observation.n) == (0.75, None)


@seeded
@given(st.lists(st.integers(0, 9999), min_size=2, max_size=8, unique=True))
def test_different_values_are_never_guessed_between(values):
    text = "\n".join(f"accuracy=0.{value:04} n=120" for value in values)
    assert isinstance(read(text), Unread)
    assert read(text, take="last").value == float(f"0.{values[-1]:04}")


@settings(seeded, max_examples=400)
@given(SOUP | st.text())
def test_any_text_gives_a_finite_reading_or_a_refusal(text):
    observation = read(text)
    assert (
        abs(observation.value) < float("inf")
        if isinstance(observation, Observation)
        else observation.message and observation.help
    )


@settings(seeded, max_examples=150)
@given(SOUP, SOUP)
def test_any_text_around_a_value_gives_named_rows_or_a_refusal(before, after):
    text = f"{before} accuracy=0.5 {after}\nknn: accuracy=0.25 n=9"
    results = read_output(text, {"accuracy": MetricOptions(by="model")}, "test")
    assert results and all(isinstance(result, Unread) or key.by["model"] for key, result in results.items())
