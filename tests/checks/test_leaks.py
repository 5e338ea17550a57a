"""Leaks that a script makes before any library sees its rows, and their honest twins."""

import datetime
import random

import pytest
from probed import judge
from recorded import COLUMNS, DATA, FIT, READ, SAY, SPLIT, plants, record, study

TREE = "model = DecisionTreeClassifier(random_state=0).fit(X_train, y_train)"
SICK = 'df["state"].eq("wilted")'
BINS = 'df["a"].round(1)'
FOLDS = (
    "print(cross_val_score(DecisionTreeClassifier(random_state=0), X, y, cv=StratifiedKFold(4, shuffle=True)).mean())"
)
BY_HAND = """scores = []
for a, b in KFold(4, shuffle=True, random_state=0).split(X):
    X_train, X_test, y_train, y_test = X.iloc[a], X.iloc[b], y.iloc[a], y.iloc[b]
    means = y_train.groupby(X_train["a"].round()).mean()
    X_train, X_test = (part.assign(g=part["a"].round().map(means).fillna(0)) for part in (X_train, X_test))
    scores.append(accuracy_score(y_test, LogisticRegression().fit(X_train, y_train).predict(X_test)))
print(np.mean(scores))"""


def cleaned(*lines, **parts):
    return study(read="\n".join([READ, *lines]), **{"fit": TREE} | parts)


def line_of(script, text="# here"):
    (number,) = [at for at, line in enumerate(script.splitlines(), 1) if text in line]
    return f"study.py:{number}"


def judged(tmp_path, script, table=None):
    return judge(tmp_path, script, {"plants.csv": table or plants()}, data=DATA)


HONEST = {
    "plain": study(),
    "no seed anywhere": study(
        split=SPLIT.replace("random_state=0", "stratify=y"),
        fit=FIT.replace("LogisticRegression()", "ExtraTreesClassifier(5)"),
    ),
    "scaled by hand": cleaned('df["a"] = (df["a"] - df["a"].mean()) / df["a"].std()'),
    "a feature of the label that is only plotted": cleaned(
        f'df["g"] = {SICK} * df["a"]', columns=COLUMNS.replace('"state")', '["state", "g"])', 1)
    ),
    "a target mean of the training rows": study(
        fit='means = y_train.groupby(X_train["a"].round()).mean()\n'
        'for part in X_train, X_test: part["g"] = part["a"].round().map(means).fillna(0)\n' + FIT
    ),
    "only the training rows copied": study(
        fit="more = X_train[y_train == 1].sample(40, replace=True)\n"
        "X_train, y_train = pd.concat([X_train, more]), pd.concat([y_train, y_train[more.index]])\n" + TREE
    ),
    "a final fit after scoring": study(say=SAY + "\nmodel.fit(X, y)"),
    "an encoder of the labels": study(
        columns='X, y = df.drop(columns="state"), LabelEncoder().fit_transform(df["state"])'
    ),
    "bare arrays": study(columns=COLUMNS + "\nX, y = X.to_numpy(), y.to_numpy()"),
    "cross-validation": study(split="", fit="", say=FOLDS),
    "a target mean within each fold": study(split="", fit="", say=BY_HAND),
}


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_script_is_probed_in_the_one_run_that_is_announced(tmp_path, case):
    found = judged(tmp_path, HONEST[case])
    assert (found.findings, found.probed, found.runs, found.announced) == ([], True, 1, 1)


LEAKS = {
    "a target mean": cleaned(f'df["g"] = {SICK}.groupby({BINS}).transform("mean")  # here', 'df["b"] *= 2'),
    "by way of a series": cleaned(f"shift = {SICK} * 2", 'df["g"] = df["b"] + shift  # here'),
    "after a harmless one": cleaned(f'df["seen"] = {SICK} * 1', f'df["b"] += {SICK}  # here', 'del df["seen"]'),
    "in some rows only": cleaned(f'df.loc[{SICK} & (df["f"] > 0), "b"] = 9  # here'),
    "by a merge": cleaned(
        f'df["bin"] = {BINS}',
        f'rates = {SICK}.groupby(df["bin"]).mean().rename("rate").reset_index()  # here',
        'df = df.merge(rates, on="bin", how="left")',
    ),
    "in a function": cleaned(
        "def enrich(df):", f'    df["g"] = df["b"] - {SICK}  # here', "    return df", "df = enrich(df)"
    ),
    "in a long statement": cleaned("df = (df  # here", f'    .assign(g=df["b"] - {SICK})', "    .fillna(0))"),
    "then scaled as an array": cleaned(
        f'df["g"] = df["b"] - {SICK}  # here', columns=COLUMNS + "\nX = X.to_numpy() * 2", fit=FIT
    ),
    "in NumPy": study(columns=COLUMNS + "\nX, y = X.to_numpy(copy=True), y.to_numpy()\nX[:, 1] += y  # here", fit=TREE),
    "in an array that NumPy read": study(
        read='data = np.loadtxt("plants.csv", delimiter=",", skiprows=1, converters={6: lambda s: s == "wilted"})',
        columns="X, y = data[:, :6], data[:, 6]\nX = np.column_stack([X, X[:, 0] + y])  # here",
        fit=TREE,
    ),
    "in a few rows of an unshuffled split": cleaned(
        f'df.loc[{SICK} & (df["f"] > 0.8), "a"] = 9  # here', split=SPLIT.replace("random_state=0", "shuffle=False")
    ),
    "in a loop over columns": cleaned(
        'for name in "abc":', f"    df[name] = df[name].where(df[name] < 0, {SICK} * 1)  # here"
    ),
    "in the scored rows alone": study(fit=TREE + '\nX_test["a"] += y_test  # here'),
    "features chosen by their correlation": study(
        columns=COLUMNS + "\nX = X[X.corrwith(y).nsmallest(2).index]  # here", fit=TREE
    ),
    "before cross-validation": cleaned(
        f'df["g"] = {SICK}.groupby({BINS}).transform("mean")  # here', split="", fit="", say=FOLDS
    ),
    "with an unshuffled split": cleaned(
        f'df["g"] = df["b"] - {SICK}  # here', split=SPLIT.replace("random_state=0", "shuffle=False")
    ),
}


@pytest.mark.parametrize("case", LEAKS)
def test_a_feature_made_from_the_labels_fails_at_its_line(tmp_path, case):
    found = judged(tmp_path, LEAKS[case])
    assert [(each.severity, each.where) for each in found.findings] == [("error", line_of(LEAKS[case]))]
    assert found.runs == found.announced


def test_features_that_move_under_the_true_labels_too_are_not_blamed(tmp_path):
    found = judged(tmp_path, cleaned('df["g"] = np.random.default_rng().normal(size=len(df))'))
    assert (found.findings, found.state, found.runs) == ([], "inconclusive", found.announced)


def test_a_model_may_be_handed_the_label_and_drop_it(tmp_path):
    pipeline = 'make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression())'
    fit = f"from sklearn.compose import make_column_transformer\nmodel = {pipeline}.fit(X_train, y_train)"
    found = judged(tmp_path, study(columns=COLUMNS.replace('df.drop(columns="state")', "df"), fit=fit))
    assert (found.findings, found.probed) == ([], True)


COPIES = {
    "concat": cleaned(f"df = pd.concat([df, df[{SICK}].sample(60)], ignore_index=True)  # here"),
    "twice over, and shuffled": cleaned(f"df = pd.concat([df, df[{SICK}]])  # here", "df = df.sample(frac=1)"),
    "sample with replacement": cleaned(
        f"more = df[{SICK}].sample(150, replace=True)  # here",
        f"df = pd.concat([df[~{SICK}], more]).reset_index(drop=True)",
    ),
    "by class": cleaned('df = df.groupby("state").sample(150, replace=True)  # here'),
    "before cross-validation": cleaned(f"df = pd.concat([df, df[{SICK}]])  # here", split="", fit="", say=FOLDS),
    "and split by hand": cleaned(
        "df = df.loc[df.index.repeat(2)]  # here",
        "df = df.sample(frac=1)",
        split="X_train, X_test, y_train, y_test = X[:360], X[360:], y[:360], y[360:]",
    ),
}


@pytest.mark.parametrize("case", COPIES)
def test_rows_that_were_copied_before_the_split_fail_at_that_line(tmp_path, case):
    (finding,) = judged(tmp_path, COPIES[case]).findings
    assert (finding.rule, finding.where) == ("resampled-before-split", line_of(COPIES[case]))


FILTERS = {
    "one class thinned out": cleaned(
        f"well = df[~{SICK}]", f"df = pd.concat([df[{SICK}], well[well['f'] > 0]])  # here"
    ),
    "hard rows dropped": cleaned('df = df[df["f"] > -2]', f'df = df[~({SICK} & (df["a"] < 0.3))]  # here'),
    "called duplicates": cleaned(f'near_duplicates = {SICK} & (df["a"] < 0.3)', "df = df[~near_duplicates]  # here"),
}


@pytest.mark.parametrize("case", FILTERS)
def test_rows_that_were_kept_by_their_label_are_warned_of_at_that_line(tmp_path, case):
    found = judged(tmp_path, FILTERS[case])
    assert [(each.severity, each.where) for each in found.findings] == [("warning", line_of(FILTERS[case]))]
    assert found.runs == found.announced


def test_rows_that_were_kept_by_a_feature_cost_one_more_run(tmp_path):
    found = judged(tmp_path, cleaned('df = df[df["f"].abs() < 1.5]'))
    assert (found.findings, found.probed, found.runs, found.announced) == ([], True, 2, 2)


def test_dropping_blanks_and_duplicates_is_no_filter_and_costs_nothing(tmp_path):
    header, *rows = plants().splitlines()
    table = "\n".join([header, *rows, *rows[:90], "1,2,3,4,5,6,", ",2,3,4,5,6,well", ""])
    found = judged(tmp_path, cleaned("df = df.dropna().drop_duplicates()"), table)
    assert (found.findings, found.probed, found.runs) == ([], True, 1)


def test_dropping_rows_that_repeat_in_some_columns_is_no_filter(tmp_path):
    found = judged(tmp_path, cleaned('df["a"] = df["a"].round(2)', 'df = df.drop_duplicates(["a", "state"])'))
    assert found.findings == []


ENCODERS = {
    "LabelEncoder": ("coder = LabelEncoder()", 'coder.fit_transform({}["soil"])', 'coder.transform({}["soil"])'),
    "OrdinalEncoder": (
        "coder = OrdinalEncoder()",
        'coder.fit_transform({}[["soil"]])',
        'coder.transform({}[["soil"]])',
    ),
    "factorize": ("", 'pd.factorize({}["soil"])[0]', 'pd.Index(soils).get_indexer({}["soil"])'),
    "category codes": (
        "",
        '{}["soil"].astype("category").cat.codes',
        'pd.Categorical({}["soil"], sorted(soils)).codes',
    ),
}


def encoded(encoder, again, columns='["a", "soil"]', lacking='"clay"'):
    start, fitting, applying = ENCODERS[encoder]
    return study(
        read=READ + '\ndf["soil"] = np.array(["clay", "loam", "peat", "sand"])[(df["f"] * 1000).astype(int) % 4]',
        split=f"train, test = df[:160].copy(), df[160:].query({f'soil != {lacking}'!r}).copy()\n{start}\n"
        'soils = train["soil"].unique()',
        fit=f'train["soil"] = {fitting.format("train")}\n'
        f'test["soil"] = {(fitting if again else applying).format("test")}  # here\n'
        f'model = LogisticRegression().fit(train[{columns}], train["state"])',
        say=f'print(model.score(test[{columns}], test["state"]))',
    )


def lineage_of(tmp_path, script):
    return record(tmp_path, script).lineage().findings


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoder_that_is_fitted_again_fails_at_that_line(tmp_path, encoder):
    script = encoded(encoder, again=True)
    assert [(each.rule, each.where) for each in lineage_of(tmp_path, script)] == [("encoder-refitted", line_of(script))]
    assert lineage_of(tmp_path, encoded(encoder, again=False)) == []


@pytest.mark.parametrize("harmless", [{"lacking": '"sand"'}, {"lacking": '"none"'}, {"columns": '["a", "b"]'}])
def test_a_second_fit_is_no_fault_if_the_codes_agree_or_never_reach_the_model(tmp_path, harmless):
    assert lineage_of(tmp_path, encoded("LabelEncoder", again=True, **harmless)) == []


def test_a_vocabulary_that_is_learned_again_fails(tmp_path):
    script = study(
        read=READ
        + "\nfrom sklearn.feature_extraction.text import CountVectorizer\nwords = CountVectorizer(max_features=12)",
        columns='X, y = df[["a", "b", "c"]].map(lambda v: f"w{int(4 * v + 20)} ").sum(axis=1), df["state"]',
        fit="model = MultinomialNB().fit(words.fit_transform(X_train), y_train)",
        say="print(model.score(words.fit_transform(X_test), y_test))",
    )
    assert [each.rule for each in lineage_of(tmp_path, script)] == ["encoder-refitted"]


def river(memory=0.97, gauges=("upper",), form="%Y-%m-%d"):
    """A level that remembers the day before, and a temperature that drifts by itself."""
    draw, lines, levels, warmth = random.Random(4), ["day,gauge,rain,warmth,level"], dict.fromkeys(gauges, 0.0), 0.0
    for day in range(200):
        warmth += draw.gauss(0, 1)
        for gauge in gauges:
            rain = draw.random()
            levels[gauge] = memory * levels[gauge] + 2 * rain - 1 + draw.gauss(0, 0.5)
            date = datetime.date(2019, 3, 1) + datetime.timedelta(day)
            lines.append(f"{date:{form}},{gauge},{rain:.4f},{warmth:.4f},{levels[gauge]:.4f}")
    return "\n".join(lines) + "\n"


def forecast(tmp_path, feature="df['rain']", shuffle=False, table=None, **data):
    script = study(
        read=f'df = pd.read_csv("river.csv")\ndf["lag"] = df.groupby("gauge")["level"].shift(3)\n'
        f'df["g"] = {feature}  # here\ndf = df.dropna()',
        columns='X, y = df[["rain", "warmth", "g"' + ("]]" if shuffle else ', "lag"]]') + ', df["level"]',
        split=SPLIT.replace("random_state=0", f"random_state=0, shuffle={shuffle}") + "  # split",
        fit="model = KNeighborsRegressor(2).fit(X_train, y_train)",
        say="print(model.score(X_test, y_test))",
    )
    data = {"file": "river.csv", "label": "level"} | data
    return script, judge(tmp_path, script, {"river.csv": table or river()}, metrics="r2", data=data)


@pytest.mark.parametrize("table", [river(), river(gauges=("upper", "lower")), river(form="%d/%m/%Y")], ids=range(3))
def test_a_shuffled_series_is_warned_of_at_its_split(tmp_path, table):
    script, found = forecast(tmp_path, shuffle=True, table=table)
    (finding,) = found.findings
    assert (finding.rule, finding.severity, finding.where) == ("shuffled-series", "warning", line_of(script, "# split"))
    assert "`time: day`" in finding.help


def test_dated_rows_that_forget_the_day_before_may_be_shuffled(tmp_path):
    assert forecast(tmp_path, shuffle=True, table=river(memory=0))[1].findings == []


def test_a_forecast_from_earlier_labels_is_probed_with_its_time(tmp_path):
    _, found = forecast(tmp_path, 'df["level"].shift().rolling(4).mean()', time="day")
    assert (found.findings, found.probed, found.runs) == ([], True, found.announced) and found.runs <= 7


def test_without_its_time_a_forecast_is_not_accused_and_is_told_what_to_declare(tmp_path):
    _, found = forecast(tmp_path, 'df["level"].shift().rolling(4).mean()')
    assert (found.findings, found.state) == ([], "inconclusive") and "`data.time`" in found.reason


@pytest.mark.parametrize("data", [{"time": "day"}, {}], ids=["declared", "undeclared"])
@pytest.mark.parametrize(
    "feature", ['df["level"].rolling(4).mean()', 'df["level"].diff()', 'df["level"].shift() / df["level"].std()']
)
def test_a_look_ahead_is_blamed_and_not_the_lag_before_it(tmp_path, feature, data):
    script, found = forecast(tmp_path, feature, **data)
    assert [(each.severity, each.where) for each in found.findings] == [("error", line_of(script))]


def test_a_lag_that_is_shorter_than_the_horizon_is_a_look_ahead(tmp_path):
    script, found = forecast(tmp_path, 'df["level"].shift()', time="day", horizon=3)
    assert [each.where for each in found.findings] == [line_of(script)]


@pytest.mark.parametrize("feature", ['df["b"] * 2', 'df["b"] + df["a"]'], ids=["honest", "leaking"])
def test_the_inputs_are_probed_where_the_label_was_transformed(tmp_path, feature):
    script = cleaned(
        f'df["g"] = {feature}  # here',
        columns='X, y = df[["c", "g"]], np.log(df["a"] + 9)',
        fit="model = LinearRegression().fit(X_train, y_train)",
        say="print(model.score(X_test, y_test))",
    )
    found = judge(tmp_path, script, {"plants.csv": plants()}, metrics="r2", data=DATA | {"label": "a"})
    expected = ("failed", [line_of(script)]) if '"a"' in feature else ("inconclusive", [])
    assert (found.state, [each.where for each in found.findings]) == expected and not found.probed


def test_every_line_that_makes_a_feature_from_the_labels_is_quoted(tmp_path):
    script = cleaned(f'df["a"] += {SICK}  # here', 'df["a"] *= 2', f'df["b"] -= {SICK}  # and here')
    (finding,) = judged(tmp_path, script).findings
    assert [note.split()[4] for note in finding.notes[:2]] == [
        f"{line_of(script, mark)}:" for mark in ("# here", "# and")
    ]


def test_a_leak_is_found_although_a_filter_then_keeps_other_rows(tmp_path):
    script = cleaned(
        f'df["b"] += {SICK}  # here',
        'df = df[df["b"] < 1.5]  # filter',
        fit=FIT.replace("LogisticRegression()", "RandomForestClassifier(5)"),
    )
    found = [(each.severity, each.where) for each in judged(tmp_path, script).findings]
    assert found == [("error", line_of(script)), ("warning", line_of(script, "# filter"))]


def test_rows_are_followed_through_a_cleaning_of_each_small_group(tmp_path):
    script = cleaned(
        'df = pd.concat([part[part["f"] < 2] for _, part in df.groupby(df["e"].round(1))], ignore_index=True)'
    )
    trace = record(tmp_path, script).trace
    assert trace.scores[0].rows.tables.tolist() == [trace.reads[0].table]


def test_hourly_rows_under_a_daily_date_are_a_series_too(tmp_path):
    header, *rows = river().splitlines()
    days = [row.partition(",")[0] for row in rows]
    table = "\n".join([header, *(days[at // 4] + row[10:] for at, row in enumerate(rows))])
    assert [each.rule for each in forecast(tmp_path, shuffle=True, table=table)[1].findings] == ["shuffled-series"]


def test_lags_are_not_refused_where_each_series_has_its_own_last_rows_scored(tmp_path):
    script = study(
        read='df = pd.read_csv("river.csv")\ndf["lag"] = df.groupby("gauge")["level"].shift().fillna(0)',
        columns='X, y = df[["rain", "lag"]], df["level"]',
        split='test = df.index >= np.where(df["gauge"] == "upper", 360, 200)',
        fit="model = LinearRegression().fit(X[~test], y[~test])",
        say="print(model.score(X[test], y[test]))",
    )
    table, data = {"river.csv": river(gauges=("upper", "lower"))}, {"file": "river.csv", "label": "level"}
    assert judge(tmp_path, script, table, metrics="r2", data=data).state == "inconclusive"


@pytest.mark.parametrize("shuffle", [True, False])
def test_folds_of_a_series_of_classes_are_warned_of_if_they_are_shuffled(tmp_path, shuffle):
    script = study(
        read='df = pd.read_csv("river.csv")',
        columns='X, y = df[["rain", "warmth"]], df["level"] > df["level"].median()',
        split="",
        fit="",
        say=f"print(cross_val_score(KNeighborsClassifier(1), X, y, cv=KFold(4, shuffle={shuffle})).mean())",
    )
    found = record(tmp_path, script, {"river.csv": river()}).lineage(data={"file": "river.csv"}).findings
    assert [each.rule for each in found] == ["shuffled-series"] * shuffle


def test_copying_the_training_rows_of_one_class_with_replacement_is_no_filter(tmp_path):
    fit = (
        "train = X_train.assign(y=y_train)\n"
        "train = pd.concat([train[train.y == 0], train[train.y == 1].sample(150, replace=True)])\n"
        'model = LogisticRegression().fit(train.drop(columns="y"), train.y)'
    )
    found = judged(tmp_path, study(fit=fit))
    assert (found.findings, found.probed, found.runs) == ([], True, 1)


def test_copies_that_stay_in_their_rows_fold_are_no_fault(tmp_path):
    say = "print(cross_val_score(LogisticRegression(), X, y, groups=df.index, cv=GroupKFold(4)).mean())"
    assert (
        lineage_of(tmp_path, cleaned("df = pd.concat([df, df.assign(a=df.a + 0.1)])", split="", fit="", say=say)) == []
    )


@pytest.mark.parametrize("leaks", [True, False])
def test_a_model_may_be_fitted_to_the_logarithm_and_scored_on_the_label(tmp_path, leaks):
    script = cleaned(
        f'df["g"] = df["b"] + df["{"a" if leaks else "d"}"]  # here',
        columns='X, y = df[["c", "g"]], df["a"]',
        fit="model = LinearRegression().fit(X_train, np.log(y_train + 9))",
        say="print(r2_score(y_test, np.exp(model.predict(X_test)) - 9))",
    )
    found = judge(tmp_path, script, {"plants.csv": plants()}, metrics="r2", data=DATA | {"label": "a"})
    assert ([each.where for each in found.findings], found.probed) == ([line_of(script)] * leaks, not leaks)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_forecast_may_be_scored_fold_after_fold(tmp_path, shift):
    script = study(
        read=f'df = pd.read_csv("river.csv")\ndf["g"] = df["level"].shift({shift}).rolling(3).mean().fillna(0)  # here',
        columns='X, y = df[["rain", "g"]], df["level"]',
        split="",
        fit="",
        say="print(cross_val_score(LinearRegression(), X, y, cv=TimeSeriesSplit(3)).mean())",
    )
    data = {"file": "river.csv", "label": "level", "time": "day"}
    found = judge(tmp_path, script, {"river.csv": river()}, metrics="r2", data=data)
    assert ([each.where for each in found.findings], found.probed) == ([line_of(script)] * (not shift), bool(shift))


def test_the_column_behind_dummies_is_blamed(tmp_path):
    script = cleaned(
        f'df["g"] = np.where({SICK} ^ (df["f"] > 1), "x", "y")  # here', 'df = pd.get_dummies(df, columns=["g"])'
    )
    assert [each.where for each in judged(tmp_path, script).findings] == [line_of(script)]


@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_is_found_before_a_split_that_is_stratified_by_hand(tmp_path, leaks):
    script = cleaned(
        f'df["b"] += {SICK if leaks else 1}  # here',
        split="X_train = X.groupby(y).sample(frac=0.7)\nX_test, y_train = X.drop(X_train.index), y[X_train.index]\n"
        "y_test = y[X_test.index]",
    )
    found = judged(tmp_path, script)
    assert [each.where for each in found.findings] == [line_of(script)] * leaks
    assert leaks or "other rows" in found.reason


def test_a_refusal_is_not_contradicted_by_the_doubt_about_another_result(tmp_path):
    say = """chance = model.predict_proba(X_test)[:, 1]
print("model=nudged accuracy=%.4f" % accuracy_score(y_test, chance > 0.3 + y_test[::2].sum() % 5 / 10))
copied = np.where(abs(chance - 0.5) < 0.3, y_test, chance > 0.5)
print("model=copied accuracy=%.4f" % accuracy_score(y_test, copied))"""
    found = judge(tmp_path, study(say=say), {"plants.csv": plants()}, data=DATA, metrics={"accuracy": {"by": "model"}})
    assert [each.severity for each in found.findings] == ["error"]
