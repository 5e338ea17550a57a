"""A patch carries a change exactly, and git reads it the same way."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.workspace import patch
from harness.workspace.tree import Blob

AWKWARD = [
    "a\n",
    "b\n",
    "b\r\n",
    "\n",
    "\r",
    "\x0c",
    "é\u2028",
    "-- x\n",
    "++ y\n",
    "@@ -1 +1 @@\n",
    "diff --git a/x b/x\n",
]
texts = st.lists(st.sampled_from([*AWKWARD, "\\ No newline at end of file\n", "end"]), max_size=25).map("".join)
files = st.none() | st.builds(Blob, texts.map(str.encode), st.booleans())
names = st.sampled_from(["a.py", "src/b c.py", "été.txt", 'say "hi".md', "back\\slash", "a b/x"])
LINES = [f"line {number}\n" for number in range(40)]


def blob(lines):
    return Blob("".join(lines).encode())


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.dictionaries(names, st.tuples(files, files).filter(lambda pair: pair[0] != pair[1]), max_size=3))
def test_a_patch_leads_from_the_old_files_to_the_new_and_then_changes_nothing(pairs):
    text = "".join(patch.diff(name, *pair) for name, pair in pairs.items())
    old, new = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    assert patch.touched(text) == list(pairs)
    assert patch.apply(text, old.get) == new
    assert patch.apply(text, new.get) == {}


def test_it_fits_a_file_that_was_edited_elsewhere_before_or_after():
    changed = [*LINES, "added at the end\n"]
    text = patch.diff("f", blob(LINES), blob(changed))
    assert patch.apply(text, lambda name: blob(["new\n", *LINES])) == {"f": blob(["new\n", *changed])}
    assert patch.apply(text, lambda name: blob(["new\n", *changed])) == {}


@pytest.mark.parametrize("now", [None, blob([*LINES[:20], "theirs\n", *LINES[21:]])])
def test_it_does_not_fit_a_file_that_was_changed_in_the_same_place(now):
    text = patch.diff("f", blob(LINES), blob([*LINES[:20], "ours\n", *LINES[21:]]))
    with pytest.raises(patch.Conflict, match="does not fit f"):
        patch.apply(text, lambda name: now)


def test_git_applies_it(tmp_path):
    old = {"a b.txt": b"one\r\ntwo\r\n", "gone.txt": b"x\n", "run.sh": b"true"}
    new = {"a b.txt": Blob(b"one\r\n2"), "gone.txt": None, "run.sh": Blob(b"true", True), "é/empty": Blob(b"")}
    for name, data in old.items():
        (tmp_path / name).write_bytes(data)
    text = "".join(patch.diff(name, Blob(old[name]) if name in old else None, to) for name, to in new.items())
    subprocess.run(["git", "apply"], input=text.encode(), cwd=tmp_path, check=True)
    found = {str(path.relative_to(tmp_path)): path for path in tmp_path.rglob("*") if path.is_file()}
    assert {name: Blob(path.read_bytes(), bool(path.stat().st_mode & 0o100)) for name, path in found.items()} == {
        name: to for name, to in new.items() if to
    }
