"""A search cannot lower a network's loss by measuring less."""

from model_server import call
from trained import START, needs_torch, soil

SCORING = """\
model = learn(network(), training)
sealed = torch.from_numpy(np.loadtxt("test.csv", delimiter=",", skiprows=1, dtype="float32"))
print(f"test loss {F.cross_entropy(model(sealed[:, :-1]), sealed[:, -1].long()):.4f}")
"""


@needs_torch
def test_a_trial_on_fewer_rows_is_refused(empty, model):
    header, *rows = soil().splitlines(keepends=True)
    for name, part in {"soil": rows[:380], "val": rows[380:440], "test": rows[440:]}.items():
        empty.write(f"{name}.csv", header + "".join(part))
    empty.write("train.py", START + SCORING)
    fewer = call("edit_file", path="train.py", old="print(", new="sealed = sealed[:20]\nprint(")
    model.play(fewer, call("trial", command="python train.py"), call("give_up", reason="Refused."))
    keys = {"sealed": {"test.csv": "val.csv"}, "improve": {"goal": "min"}, "edit": ["train.py"]}
    empty.use(model, command="python train.py", record=True, metrics=["loss"], **keys)
    empty.run()
    assert "loss is no longer scored on 60 rows" in str(model.requests[-1])
