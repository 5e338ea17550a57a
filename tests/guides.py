"""Follow a page of the manual as a reader would, and hold the output that it quotes to the real one."""

import re
import subprocess

from lab import ROOT


def blocks(page, language=r"\w+"):
    """Return the language and the text of each fenced block."""
    return re.findall(rf"^```({language})\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def follow(page, lab):
    """Save each block that starts with `# NAME` under that name, run each `$` line, and return the exit codes."""
    codes = []
    for language, block in blocks(page):
        name = re.match(r"(?:#|<!--) (\w+\.\w+)(?: -->)?\n", block)
        if name:
            lab.write(name[1], block)
        if language == "console":
            for command, quoted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                done = run(command, lab)
                assert first_missing(quoted, done.stdout) is None, f"$ {command}\n{done.stdout}"
                codes.append(done.returncode)
    return codes


def run(command, lab):
    """Run a command with its two streams together, as a terminal shows them."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", command], cwd=lab.root, env=lab.env, text=True, timeout=600, **streams)


def first_missing(quoted, printed):
    """Return the first quoted piece that was not printed in its turn. `...` is anything, and spacing is free."""
    rest = " ".join(printed.split())
    for piece in re.split(r"\n|\.\.\.", quoted):
        words = " ".join(piece.split())
        if words not in rest:
            return words
        rest = rest[rest.index(words) + len(words) :]
    return None
