"""`harness report`, as a file and in real Chromium."""

import json
import shutil

import pytest
from agent_session import route_keys
from invented import finding, receipt, step
from lab import Lab
from model_server import call, say, submit
from runtimes import runtime

from harness.records.history import History
from harness.records.key import Key
from harness.records.receipt import Metric
from harness.records.store import Store, seal
from harness.reports.html import diff_lines
from harness.reports.html.steps import PART_LIMIT, timeline
from harness.text import MARK

AWKWARD = '</pre></details>`<img src=x>` {{ 7 * 7 }} "quoted" $\\frac$ \x1b[31m\u202e' + "long" * 80
QUIET = [  # so that Chromium makes no connection of its own
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
EVALUATE = """\
import csv
rows = list(csv.DictReader(open("test.csv")))[:20]
guesses = ["b" if int(row["x"]) > LIMIT else "a" for row in rows]
print("id,prediction", *(f"{r['id']},{g}" for r, g in zip(rows, guesses)), sep="\\n", file=open("out.csv", "w"))
print(f"accuracy={sum(g == r['label'] for r, g in zip(rows, guesses)) / len(rows):.4f} n={len(rows)}")
"""


def written(lab, *arguments):
    done = lab.harness("report", *arguments)
    assert done.code == 0, done.text
    return lab.read("report.html")


def with_runs(lab, *receipts):
    lab.declare(command="true", metrics=["accuracy"])
    for number, run in enumerate(receipts):
        lab.write(
            f".harness/runs/run-{number:04}/receipt.json", seal(run.model_copy(update={"id": f"run-{number:04}"}))
        )
    return lab


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A scripted agent that repairs a mistake, its baseline, an agent that gives up, and an experiment never run."""
    lab = Lab(tmp_path_factory.mktemp("report") / "study")
    lab.write("test.csv", "\n".join(["id,x,label", *(f"r{n},{n},{'ab'[n >= 20]}" for n in range(40))]))
    lab.write("evaluate.py", EVALUATE.replace("LIMIT", "21"))
    lab.write("simple.py", EVALUATE.replace("LIMIT", "29").replace("[:20]", ""))
    submit = {"submit": {"command": "python -S evaluate.py", "summary": AWKWARD}}
    repair = {"edit_file": {"path": "evaluate.py", "old": "[:20]", "new": "  # <b>every</b> row"}}
    lab.write("repair.yaml", json.dumps([submit, repair, submit]))
    lab.write("stop.yaml", json.dumps([{"give_up": {"reason": AWKWARD}}]))
    data = {"splits": {"test": "test.csv"}, "id": "id", "label": "label"}
    shared = {"data": data, "predictions": "out.csv", "metrics": ["accuracy"]}
    experiments = {
        "simple": shared | {"command": "python -S simple.py"},
        "model": shared
        | {"task": "Score it.", "baseline": "simple", "agent": {"backend": "scripted", "script": "repair.yaml"}},
        "stuck": shared | {"task": AWKWARD, "agent": {"backend": "scripted", "script": "stop.yaml"}},
        "idle": {"command": "true", "metrics": ["loss"]},
    }
    lab.write("experiments.yaml", json.dumps({"experiments": experiments}))
    lab.harness("run", "-e", "simple", "-e", "model", "-e", "stuck", "--repeat", 2)
    written(lab)
    return lab


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser):
    """Opens a project's report offline. The test fails if the page asks for anything or logs an error."""
    contexts, trouble = [], []

    def open_page(lab, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page, address = contexts[-1].new_page(), (lab / "report.html").as_uri()
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


def test_it_opens_with_the_mark_that_keeps_it_from_agents_and_names_no_path(real):
    page = (real / "report.html").read_bytes()
    assert MARK.encode() in page[:300]
    assert str(real.root).encode() not in page


def test_the_same_runs_give_the_same_page(real):
    assert (real / "report.html").read_text(encoding="utf-8") == written(real)


def test_every_experiment_has_its_status_and_every_checked_value_its_support(real, opened):
    rows = [" ".join(text.split()) for text in opened(real).locator("#results tbody").all_inner_texts()]
    assert rows == [
        "stuck 0 of 2 runs passed the checks (2 gave up) scripted agent no checked value",
        "simple 2 of 2 runs passed the checks no agent accuracy recomputed, probed"
        " 0.7500 [0.5981, 0.8581] 40 first receipt",
        "model 2 of 2 runs passed the checks scripted agent accuracy recomputed, probed"
        " 0.9500 [0.8350, 0.9862] 40 first receipt vs simple +0.2000, p = 0.0078 0.5981 0.9862",
        "idle not run no checked value",
    ]


def test_the_grid_has_every_check_in_words_as_well_as_colour(real, opened):
    page, latest = opened(real), Store(real.root).latest("model")
    names = page.locator(".grid thead th").all_inner_texts()[1:]
    states = [cell.get_attribute("aria-label") for cell in page.locator(".grid tr:has-text('model') .state").all()]
    assert dict(zip(names, states, strict=True)) == latest.checks


def test_a_finding_is_shown_at_its_step_with_the_repair_and_the_patch(real, opened):
    run = opened(real).locator("#e2-2")
    first = run.locator(".timeline > li").first.inner_text()
    assert "error[split]" in first
    assert "Then step 2 (edit_file evaluate.py), step 3 (submit python -S evaluate.py): repaired" in first
    assert "# <b>every</b> row" in run.locator(".patch .added").inner_text()


def test_it_shows_the_history_the_baseline_and_the_pass_rate(real, opened):
    section = opened(real).locator("#e2")
    assert section.get_by_role("img", name="accuracy in 2 checked runs").bounding_box()["width"] > 250
    assert "p = 0.0078 (exact McNemar test: 8 rows raised it, 0 lowered it)" in section.inner_text()
    assert "0 at the first attempt, 2 only after a check objected" in section.inner_text()


def test_other_peoples_text_stays_text(real, opened):
    page = opened(real)
    assert page.locator("img, script").count() == 0
    assert page.locator("#e3 .task").inner_text().startswith('</pre></details>`<img src=x>` {{ 7 * 7 }} "quoted"')
    assert page.locator("#e3 > .note code").inner_text() == "<img src=x>"
    assert not {"\x1b", "\u202e"} & set(page.content())


def test_the_keyboard_reaches_an_experiment_and_opens_an_earlier_run(real, opened):
    page = opened(real)
    page.locator("#results a[href='#e2']").focus()
    page.keyboard.press("Enter")
    assert page.url.endswith("#e2")
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.locator("#e2-1 > summary:focus").count():
            break
    assert not page.locator("#e2-1 .timeline").is_visible()
    page.keyboard.press("Enter")
    assert page.locator("#e2-1 .timeline").is_visible()


# For each piece of text, its colour and the first background behind it.
COLOURS = """() => [...document.querySelectorAll("body *")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()) && e.tagName != "style")
    .map(e => {
        let behind = e;
        while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)") behind = behind.parentElement;
        const style = getComputedStyle(e);
        return [e.tagName == "text" ? style.fill : style.color, getComputedStyle(behind).backgroundColor];
    })"""


def luminance(colour):
    channels = [int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(",")]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(real, opened, scheme):
    pairs = {tuple(map(luminance, pair)) for pair in opened(real, color_scheme=scheme).evaluate(COLOURS)}
    assert {text < behind for text, behind in pairs} == {scheme == "light"}
    assert min((max(pair) + 0.05) / (min(pair) + 0.05) for pair in pairs) >= 4.5


@pytest.mark.parametrize("width", [320, 390, 830])
def test_a_narrow_screen_needs_no_sideways_scrolling(real, opened, width):
    page = opened(real, viewport={"width": width, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_what_needs_attention_comes_first_and_the_headers_counts_lead_to_it(real, opened):
    page = opened(real)
    assert page.locator("main > section").first.locator(".note a").all_inner_texts() == ["stuck"]
    links = {link.inner_text(): link.get_attribute("href") for link in page.locator("header a").all()}
    assert links == {"1 to look at": "#attention", "1 gave-up": "#e3", "2 passed": "#e1", "1 not run": "#e4"}


def test_a_step_opens_to_show_what_was_sent_and_what_came_back(real, opened):
    steps = opened(real).locator("#e2-2 .step")
    assert not steps.nth(1).locator("pre").first.is_visible()
    steps.nth(1).locator("summary").click()
    assert steps.nth(1).locator("pre").all_inner_texts()[:3] == ["evaluate.py", "[:20]", "  # <b>every</b> row"]
    assert "n=20" in steps.first.text_content()


def test_a_steps_output_is_cut_at_the_stated_size(empty):
    with_runs(empty, receipt(steps=[step(1, "bash")]))
    entry = {"step": 1, "arguments": {"command": f"cat {empty.root}/log"}, "text": "first" + "§" * 10**6 + "last"}
    empty.write(".harness/runs/run-0000/transcript.jsonl", json.dumps(entry) + '\n{"step": 2, "cut sho')
    page = written(empty)
    assert PART_LIMIT - 20 < page.count("§") < PART_LIMIT and "§last" in page and "cat log" in page
    assert f"{PART_LIMIT:,} characters" in page


def test_a_removed_comment_is_no_file_header_even_in_a_patch_that_is_cut():
    patch = "--- a/q.sql\n+++ b/q.sql\n@@ -1,50 +1 @@\n" + "--- comment\n" * 50 + "+++ b\n--- a/r\n"
    assert [kind for kind, _ in diff_lines(patch, 1000)] == ["file", "file", "hunk", *["removed"] * 50, "added", "file"]
    assert diff_lines(patch, 80)[3:5] == [("hunk", "[... 48 lines left out ...]"), ("removed", "--- comment")]


def test_a_lineage_finding_shows_its_lines_of_code(empty, opened):
    notes = ["SVC is fitted at study.py:12: model.fit(X, y)", "the score is computed at a.ipynb:cell 3:2: f(y[:9], p)"]
    written(with_runs(empty, receipt("failed", findings=[finding("lineage", where="study.py:12", notes=notes)])))
    assert opened(empty).locator("#e1 > .note .quote pre").all_inner_texts() == ["model.fit(X, y)", "f(y[:9], p)"]


# How many of the words in these elements are broken over two lines.
BROKEN_WORDS = """elements => elements.flatMap(e => [...e.childNodes]).filter(node => node.nodeType == 3)
    .flatMap(node => [...node.data.matchAll(/[A-Za-z]+/g)].map(word => {
        const range = document.createRange();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        return range.getClientRects().length;
    })).filter(lines => lines > 1).length"""


@pytest.mark.parametrize("width", [390, 830])
def test_long_names_keep_their_words_whole_and_tables_keep_their_headers(empty, opened, width):
    name, checks = "a-very-long-name-for-an-experiment-on-tumours", {f"check-{n}": "passed" for n in range(16)}
    by = [{"model": "LogisticRegression", "fold": str(n)} for n in range(40)]
    metrics = {Key("balanced_accuracy", each): Metric(value=0.5, n=9, by=each) for each in by}
    with_runs(empty, receipt(experiment=name, metrics=metrics, checks=checks))
    empty.replace("experiments.yaml", "trial", name)
    written(empty)
    page = opened(empty, viewport={"width": width, "height": 600})
    assert page.locator("th, th *").evaluate_all(BROKEN_WORDS) == 0
    boxes = [state.bounding_box() for state in page.locator(".grid .state").all()]
    assert min(box["width"] for box in boxes) > 20 and boxes[-1]["x"] + boxes[-1]["width"] <= width
    table = page.locator(".grid" if width == 390 else "#e1 .results")  # on a phone, each result labels itself
    table.evaluate("table => scrollBy(0, table.getBoundingClientRect().top + 30)")
    assert abs(table.locator("thead").bounding_box()["y"]) < 1


def test_a_thousand_runs_are_all_there_and_only_a_few_are_laid_out(empty, opened):
    patch = "--- a/x\n+++ b/x\n@@ -0,0 +1,200 @@\n" + "+a line of the patch\n" * 200
    runs = [receipt("failed" if n % 9 else "passed", patch=patch, steps=[step(1, attempt=1)]) for n in range(1000)]
    text = written(with_runs(empty, *runs))
    assert text.count("+a line of the patch") == 200
    assert len(text) < 2_500_000
    page = opened(empty)
    assert (page.locator(".run").count(), page.locator(".run > summary:visible").count()) == (1000, 8)


def test_damaged_receipts_are_named_and_the_rest_is_shown(empty):
    with_runs(empty, receipt(value=0.61), receipt(), receipt(value=0.63))
    (Store(empty.root).folder("run-0001") / "receipt.json").write_text('{"format": 1, "id": ')
    empty.write("receipts/trial.json", "[]")
    page = written(empty)
    assert "2 receipts could not be read" in page
    assert [
        text for text in ("run-0001/receipt.json", "receipts/trial.json", "0.6100", "0.6300") if text not in page
    ] == []


def test_a_value_that_failed_its_checks_is_nowhere_on_the_page(empty):
    assert "0.4321" not in written(with_runs(empty, receipt(), receipt("failed", value=0.4321)))


def test_a_fresh_clone_shows_its_stored_receipts(real, empty):
    shutil.copytree(real.root, empty.root, ignore=shutil.ignore_patterns(".harness"), dirs_exist_ok=True)
    page = written(empty, "-e", "model")
    assert "0.9500" in page
    assert "stuck" not in page


@pytest.mark.parametrize("out, cause", [("experiments.yaml", ".html"), ("experiments.yaml/a.html", "cannot write")])
def test_a_bad_place_for_the_page_is_refused(empty, out, cause):
    done = with_runs(empty).harness("report", "--out", out)
    assert done.code == 2
    assert cause in done.stderr


def sequels(status, state, *objectors):
    """What the page says became of each finding, where each attempt drew one."""
    steps = [step(number, attempt=number) for number in range(1, len(objectors) + 1 + (status == "passed"))]
    findings = [finding(check, attempt=n, step=n) for n, check in enumerate(objectors, 1)]
    run = receipt(
        status, attempts=len(steps), steps=steps, findings=findings, checks={"split": state, "command": "failed"}
    )
    return [followed.sequel for moment in timeline(run, History()) for followed in moment.findings]


def test_a_finding_is_called_repaired_only_once_its_check_passed():
    assert sequels("passed", "passed", "split", "split") == ["split objected again at step 2", "repaired"]
    assert sequels("limit", "skipped", "split", "command") == ["split was skipped at the last attempt", "not repaired"]


def test_a_sweeps_plot_has_every_cell_a_scale_the_baselines_spread_the_best_cell_and_each_p(empty, opened):
    shared = {"seeds": [1, 2, 4], "metrics": ["loss"]}
    sweep = {"command": "echo loss=0.{a}{b}{seed}{seed} n=9", "matrix": {"a": [4, 3, 2, 1], "b": [4, 3, 1, 2]}}
    experiments = {
        "base": shared | {"command": "echo loss=0.3{seed} n=9"},
        "sweep": shared | sweep | {"baseline": "base"},
    }
    empty.write("experiments.yaml", json.dumps({"experiments": experiments}))
    assert empty.harness("run").code == 0
    written(empty)
    table = opened(empty).locator("#results tbody:has(a:text('sweep'))")
    assert [table.locator(mark).count() for mark in (".spread .mark", ".spread .band", ".spread .best")] == [16, 16, 1]
    assert table.locator("tr:has(.best) th").inner_text().split()[:3] == ["[a=1,b=1]", "loss", "best"]
    assert table.locator(".ruler text").all_text_contents() == ["0.1111", "0.4444"]
    assert all(", p " in text for text in table.locator(".comparison").all_inner_texts())
    assert "it leads base beyond noise (p = " in table.inner_text()


# How far the sticky head of its table reaches over the element that has the focus.
HIDDEN = """() => (document.activeElement.closest("table")?.tHead.getBoundingClientRect().bottom ?? -1e9)
    - document.activeElement.getBoundingClientRect().top"""


def test_the_sticky_head_does_not_hide_the_row_that_has_the_focus(empty, opened):
    experiments = {f"e{number}": {"command": "true", "metrics": ["m"]} for number in range(40)}
    empty.write("experiments.yaml", json.dumps({"experiments": experiments}))
    written(empty)
    page = opened(empty, viewport={"width": 1100, "height": 500})
    page.locator("#results .heading a").last.focus()
    for _ in range(39):
        page.evaluate("scrollBy(0, document.activeElement.getBoundingClientRect().top - 75)")
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(HIDDEN) <= 0


@pytest.mark.parametrize("route", ["anthropic", "responses", "claude-sdk", "copilot"])
def test_a_real_sdks_transcript_from_a_scripted_server_is_on_the_page(empty, model, opened, route):
    agent = route_keys(route, model.url)
    empty.env |= runtime(agent["backend"])
    empty.write("evaluate.py", "print('epoch', 40 + 2)\nprint('speed=2.5')\n")
    empty.declare(task="Report the speed.", metrics=["speed"], agent=agent)
    look, repair = (
        call("bash", command="echo $((6 * 9))"),
        call("edit_file", path="evaluate.py", old="2.5", new="2.5 n=4"),
    )
    model.play([say("I look <first>."), look], submit(), repair, submit())
    assert empty.run().code == 0
    written(empty)
    looked, refused, edited, passed = opened(empty).locator(".step").all_text_contents()
    assert "I look <first>." in looked and "echo $((6 * 9))" in looked and "54" in looked
    assert "error[printed-n]" in refused and "2.5 n=4" in edited
    assert "the command's outputepoch 42\nspeed=2.5 n=4" in passed


def test_the_page_has_the_numbers_of_the_papers_with_the_stale_ones_in_view(empty, opened):
    empty.write("paper.md", "Accuracy is 0.874 and F1 is 0.651.\n\nIt took 12.5 hours.\n")
    for accuracy in "0.874", "0.912":
        trial = {"command": f"echo accuracy={accuracy} n=1000; echo f1=0.651 n=1000", "metrics": ["accuracy", "f1"]}
        empty.write("experiments.yaml", json.dumps({"papers": ["paper.md"], "experiments": {"trial": trial}}))
        assert empty.run("--accept").code == 0
        assert ("Needs attention" in written(empty)) == (accuracy == "0.912")
    page = opened(empty, viewport={"width": 320, "height": 700})
    (shown,) = page.locator("#papers tbody tr:visible").all_inner_texts()
    assert shown.split() == ["stale", "paper.md:1", "0.874", "accuracy", "is", "now", "0.912"]
    assert page.locator("#papers details .backed").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    (empty / "paper.md").unlink()
    assert "They could not be checked" in written(empty)
