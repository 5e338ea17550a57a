"""The page on a model's API, followed from its first command to its last against a scripted service."""

import re
import shlex

import yaml
from lab import ROOT, Lab
from model_service import LANDS, Service, atlas_quiz

PAGE = (ROOT / "docs/model-api.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_from_init_to_a_replay_without_the_key(tmp_path):
    with Service() as service:
        quiz = atlas_quiz(Lab(tmp_path / "quiz"), service)
        (quiz / "experiments.yaml").unlink()
        quiz.write("questions.csv", quiz.read("lands.csv").replace("id,question,capital", "code,question,answer"))
        quiz.replace("evaluate.py", '"lands.csv"', '"questions.csv"')
        quiz.replace("evaluate.py", 'row["capital"]', 'row["answer"]')
        quiz.replace("evaluate.py", " n={len(marks)}", "")
        quiz.replace("evaluate.py", "ATLAS_API_KEY", "OPENAI_API_KEY")
        quiz.env["OPENAI_API_KEY"] = quiz.env.pop("ATLAS_API_KEY")
        init, run, replay = (shlex.split(line)[1:] for line in "".join(blocks("sh")).splitlines())
        assert quiz.harness(*init).code == 0
        quiz.replace("experiments.yaml", "# tape:", "tape:")
        drafted, shown = (yaml.safe_load(text) for text in (quiz.read("experiments.yaml"), *blocks("yaml")))
        assert shown["experiments"]["quiz"].items() <= drafted["experiments"]["quiz"].items()
        assert quiz.harness(*run).code == 0
        del quiz.env["OPENAI_API_KEY"]
        assert blocks("text")[0] in quiz.harness(*replay).stdout and len(service.requests) == 2 * LANDS
