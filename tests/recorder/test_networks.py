"""A network's printed score gets its n from the trace, and `lineage` names the faults in how it was made."""

import pytest
from trained import DATA, START, needs_torch, train

from harness.checks.recompute import recompute
from harness.testing import run_check

pytestmark = needs_torch

LEARN = "model = learn(network(), training)\n"
SAY = 'print(f"test accuracy {accuracy(model, testing):.4f}")\n'
REGRESS = """\
size = x[:, :1] * 2 + kind[:, None]
model = learn(network(out=1), batches(0, 300, size), loss=F.mse_loss).eval()
"""
TOKENS = """\
text = torch.randint(0, 11, (90, 9))
text[:, 1::2] = (text[:, 0:-1:2] + 1) % 11
class Writer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.gru, self.head = nn.Embedding(11, 8), nn.GRU(8, 8, 2, dropout=0.5), nn.Linear(8, 11)
    def forward(self, tokens, targets):
        logits = self.head(self.gru(self.embed(tokens.T))[0]).transpose(0, 1)
        return logits, F.cross_entropy(logits.reshape(-1, 11), targets.reshape(-1), ignore_index=-1)
model = Writer()
descent = torch.optim.Adam(model.parameters(), 0.05)
for part in text[:50].repeat(6, 1).split(10):
    descent.zero_grad()
    model(part[:, :-1], part[:, 1:])[1].backward()
    descent.step()
model.eval()
def loss_of(rows):
    return torch.stack([model(part[:, :-1], part[:, 1:])[1] for part in rows.split(10)]).mean()
"""
GRAPH = """\
near = torch.softmax(-torch.cdist(x, x) * 3, 1)
known, unknown = torch.arange(500) % 2 == 0, torch.arange(500) % 4 == 1
model = network()
descent = torch.optim.Adam(model.parameters(), 0.05)
for _ in range(8):
    descent.zero_grad()
    out = model(near @ x)
    F.cross_entropy(out[known], kind[known]).backward()
    descent.step()
guess = model.eval()(near @ x).argmax(1)
on_known, on_unknown = [(guess[nodes] == kind[nodes]).float().mean() for nodes in (known, unknown)]
print(f"train accuracy {on_known:.4f}, test accuracy {on_unknown:.4f}")
"""
SPARSE = GRAPH.replace("near @ x", "mixed").replace(
    "known, unknown =", "mixed = (near @ x).to_sparse()\nknown, unknown ="
)
MIXED = (
    GRAPH.replace("model(near @ x)", "near @ model(x)")
    .replace("model.eval()(near @ x)", "(near @ model(x))")
    .replace(
        "model = ",
        "graph = type('Graph', (), {})()\ngraph.known, graph.unknown = known, unknown\ndel known, unknown\nmodel = ",
    )
    .replace("[known]", "[graph.known]")
    .replace("(known, unknown)", "(graph.known, graph.unknown)")
)
AUGMENTED = """\
class Noisy(Dataset):
    def __len__(self): return 500
    def __getitem__(self, at): return x[at] + 0.01 * torch.randn(5), kind[at]
whole = Noisy()
model = learn(network(), DataLoader(Subset(whole, range(379)), 50, shuffle=True))
testing = DataLoader(Subset(whole, range(379, 500)), 50)
"""
FOLDS = """\
model, each = network(), []
first = copy.deepcopy(model.state_dict())
for fold in range(4):
    inside = torch.arange(500) % 4 == fold
    model.load_state_dict(first)
    learn(model, DataLoader(TensorDataset(x[~inside], kind[~inside]), 50))
    each.append(accuracy(model, DataLoader(TensorDataset(x[inside], kind[inside]), 50)))
print(f"accuracy {np.mean(each):.4f}")
"""
EPOCHS = """\
model, best, logged = network(), -1, []
for epoch in range(14):
    learn(model, training, 1)
    logged.append(accuracy(model, testing))
    now = accuracy(model, validation)
    if now > best:
        best, state, at_best = now, copy.deepcopy(model.state_dict()), logged[-1]
"""
BY_HAND = """\
model = network()
for rows, truth in list(batches(0, 300)) * 3:
    F.cross_entropy(model(rows), truth).backward()
    for each in model.parameters():
        each.data.add_(each.grad, alpha=-0.3)
        each.grad.data.zero_()
"""
TWO_PARTS = """\
body, head = nn.Sequential(nn.Linear(5, 16), nn.Dropout(0.4)), nn.Linear(16, 3)
descent = torch.optim.SGD([*body.parameters(), *head.parameters()], 0.3)
for start in [*range(0, 300, 50)] * 3:
    descent.zero_grad()
    F.cross_entropy(head(body(x[start : start + 50]).relu()), kind[start : start + 50]).backward()
    descent.step()
body.eval()
print(f"test accuracy {(head(body(x[379:]).relu()).argmax(1) == kind[379:]).float().mean():.4f}")
"""
DRAWN = """\
model = network()
descent = torch.optim.SGD(model.parameters(), 0.2)
for rows in torch.randint(0, 300, (100, 32)):
    descent.zero_grad()
    F.cross_entropy(model(x[rows]), kind[rows]).backward()
    descent.step()
"""
ENSEMBLE = """\
members = [learn(network(), each) for each in (batches(0, 379), training, training)]
right = sum((sum(each(rows) for each in members).argmax(1) == truth).sum() for rows, truth in testing)
print(f"accuracy {right / 121:.4f}")
"""
LOSSES = "losses = [F.cross_entropy(model.eval()(rows), truth).item() for rows, truth in testing]\n"

# The script, its metric, and the n.
HONEST = {
    "a fused optimizer": (LEARN.replace("training", "training, fused=True") + SAY, "accuracy", 121),
    "no optimizer": (BY_HAND + SAY, "accuracy", 121),
    "an encoder and a head that are called in turn": (TWO_PARTS, "accuracy", 121),
    "augmented rows of one dataset": (AUGMENTED + SAY, "accuracy", 121),
    "loader workers": (LEARN + "testing = batches(379, 500, num_workers=2)\n" + SAY, "accuracy", 121),
    "one row at a time, compared as numbers": (
        LEARN + "right = [model(a).argmax().item() == b.item() for a, b in batches(379, 500, batch_size=1)]\n"
        'print(f"test accuracy {np.mean(right):.4f}")',
        "accuracy",
        121,
    ),
    "a comparison in NumPy": (
        LEARN + "truth = kind[379:].numpy()\n"
        'print(f"accuracy {(model(x[379:]).detach().numpy().argmax(1) == truth).mean():.4f}")',
        "accuracy",
        121,
    ),
    "a number with no name": (LEARN + 'print(f"Got {100 * accuracy(model, testing):.2f} %")', "accuracy", 121),
    "a threshold on one logit": (
        "wet = (kind == 0).float()[:, None]\n"
        "model = learn(network(out=1), batches(0, 300, wet), loss=F.binary_cross_entropy_with_logits)\n"
        'print(f"accuracy {(wet[379:] == (model(x[379:]).sigmoid() > 0.5)).float().mean():.4f}")',
        "accuracy",
        121,
    ),
    "a root of a squared error": (
        REGRESS + 'print(f"test RMSE {F.mse_loss(model(x[379:]), size[379:]).sqrt():.4f}")',
        "rmse",
        121,
    ),
    "an error written as a formula": (
        REGRESS + "errors = torch.cat([model(rows) - truth for rows, truth in batches(379, 500, size)])\n"
        'print(f"test MAE {errors.abs().mean():.4f}")',
        "mae",
        121,
    ),
    "a regression scored by scikit-learn": (
        REGRESS + "from sklearn.metrics import r2_score\n"
        'print(f"R2 {r2_score(size[379:], model(x[379:]).detach()):.4f}")',
        "r2",
        121,
    ),
    "a perplexity": (TOKENS + 'print(f"test perplexity {loss_of(text[50:]).exp():.3f}")', "perplexity", 320),
    "one line that scores two splits": (
        TOKENS + 'out = {}\nfor split, rows in ("train", text[:50]), ("test", text[50:]):\n'
        "    out[split] = loss_of(rows)\n"
        "print(f\"train loss {out['train']:.4f}, test loss {out['test']:.4f}\")",
        "loss",
        320,
    ),
    "a graph": (GRAPH, "accuracy", 125),
    "a graph, scored by its last step of training": (
        GRAPH.replace("model.eval()(near @ x)", "out"),
        "accuracy",
        125,
    ),
    "a sparse graph": (SPARSE, "accuracy", 125),
    "a graph that mixes the outputs, with its masks in an object": (MIXED, "accuracy", 125),
    "contexts of a text that recur by chance": (
        "x = torch.tensor(np.random.default_rng(0).zipf(2, (3000, 5)).clip(max=4)).float()\nkind = x[:, 0].long() % 3\n"
        "testing = DataLoader(TensorDataset(x[2400:], kind[2400:]), 100)\n" + DRAWN.replace("300", "2400") + SAY,
        "accuracy",
        600,
    ),
    "a dataset that draws its rows anew": (
        AUGMENTED.replace(
            "return x[at] + 0.01 * torch.randn(5), kind[at]", "return (a := torch.randn(5)), a[:3].argmax()"
        ).replace("range(379, 500)", "range(121)")
        + SAY,
        "accuracy",
        121,
    ),
    "a last layer that is solved for, over a random one": (
        "model = network().requires_grad_(False)\n"
        "model[2].weight.copy_(torch.linalg.lstsq(model[:2](x[:300]), F.one_hot(kind[:300]).float()).solution.T)\n"
        + SAY,
        "accuracy",
        121,
    ),
    "an accuracy over the tokens that are no padding": (
        TOKENS.replace("ignore_index=-1", "ignore_index=0") + "targets = text[50:, 1:].clone()\ntargets[:, 6:] = 0\n"
        "targets[:, :6].clamp_(min=1)\n"
        "right = (model(text[50:, :-1], targets)[0].argmax(-1) == targets) & (targets != 0)\n"
        'print(f"accuracy {right.sum() / 240:.5f}")',
        "accuracy",
        240,
    ),
    "folds with a reset": (FOLDS, "accuracy", 500),
    "a mean over seeds": (
        "each = [accuracy(learn(network(), training), testing) for seed in range(4)]\n"
        'print(f"mean test accuracy {np.mean(each):.4f}")',
        "accuracy",
        121,
    ),
    "the test score at the best epoch on val": (EPOCHS + 'print(f"test accuracy {at_best:.4f}")', "accuracy", 121),
    "the last epoch": (EPOCHS + SAY, "accuracy", 121),
    "Monte Carlo dropout": (
        "model = learn(network(nn.Dropout(0.3)), training)\n"
        "mean = torch.stack([model(x[379:]) for _ in range(9)]).mean(0)\n"
        'print(f"accuracy {(mean.argmax(1) == kind[379:]).float().mean():.4f}")',
        "accuracy",
        121,
    ),
    "an attack on the test rows between a backward pass and its step": (
        "model = network()\ndescent = torch.optim.SGD(model.parameters(), 0.3)\n"
        "for rows, truth in training:\n"
        "    descent.zero_grad()\n    F.cross_entropy(model(rows), truth).backward()\n"
        "    probe = x[379:].clone().requires_grad_()\n"
        "    torch.autograd.grad(F.cross_entropy(model(probe), kind[379:]), probe)\n"
        "    descent.step()\n" + SAY,
        "accuracy",
        121,
    ),
    "a final training on all rows, after the score": (LEARN + SAY + "learn(model, batches(0, 500))", "accuracy", 121),
    "another network that is trained on the test rows": (
        LEARN + "learn(network(), batches(0, 500))\n" + SAY,
        "accuracy",
        121,
    ),
    "a state that is changed on purpose and loaded": (
        LEARN + 'state = model.state_dict()\nstate["0.weight"].mul_(0.9)\nmodel.load_state_dict(state)\n' + SAY,
        "accuracy",
        121,
    ),
    "mixed precision": (
        'with torch.autocast("cpu", torch.bfloat16):\n    ' + LEARN + "    " + SAY,
        "accuracy",
        121,
    ),
    "inference mode": (LEARN + "with torch.inference_mode():\n    " + SAY, "accuracy", 121),
    "TorchScript": (LEARN + "model = torch.jit.script(model)\n" + SAY, "accuracy", 121),
    "torch.compile": ('model = learn(torch.compile(network(), backend="eager"), training)\n' + SAY, "accuracy", 121),
    "a compiled model that holds its loss": (
        TOKENS + 'model = torch.compile(model, backend="eager")\nprint(f"test loss {loss_of(text[50:]):.4f}")',
        "loss",
        320,
    ),
    "batches that are stored in a list": (
        LEARN + "stored = list(batches(379, 500, batch_size=11))\nhits(model, stored)\n"
        'print(f"accuracy {hits(model, stored) / 121:.4f}")',
        "accuracy",
        121,
    ),
    "the likeliest of five classes": (
        "best = learn(network(out=7), training)(x[379:]).topk(5).indices.T\n"
        'print(f"accuracy {best.eq(kind[379:].expand_as(best))[0].float().mean():.4f}")',
        "accuracy",
        121,
    ),
    "an error rate": (LEARN + 'print(f"test error {1 - accuracy(model, testing):.4f}")', "error", 121),
    "an ensemble": (ENSEMBLE, "accuracy", 121),
    "several views of each batch": (
        LEARN + "right = sum((sum(model(a * k) for k in (1, 1.2, 0.9)).argmax(1) == b).sum() for a, b in testing)\n"
        'print(f"accuracy {right / 121:.4f}")',
        "accuracy",
        121,
    ),
    "the chance of the second class, for scikit-learn": (
        "from sklearn.metrics import roc_auc_score\nwet = (kind == 0).long()\n"
        "chance = learn(network(out=2), batches(0, 300, wet))(x[379:]).softmax(1)[:, 1].tolist()\n"
        'print(f"AUC {roc_auc_score(wet[379:], chance):.4f}")',
        "roc_auc",
        121,
    ),
    "few distinct rows, drawn at random": (
        "x = x.sign()\ntesting = batches(379, 500)\n" + DRAWN + SAY,
        "accuracy",
        121,
    ),
    "levels of noise that are scored in silence": (
        LEARN + "each = [(model(x[379:] + level * torch.randn(121, 5)).argmax(1) == kind[379:]).float().mean()\n"
        "        for level in (0.1, 0.5, 2.0)]\n"
        'print(f"accuracy {each[-1]:.4f}")',
        "accuracy",
        121,
    ),
}


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_script_gets_its_n_and_passes(tmp_path, case):
    script, metric, n = HONEST[case]
    recorded = train(tmp_path, script)
    result, verdict = recorded.result(metric), recorded.lineage(metric)
    assert (result.n, result.evidence) == (n, ("printed", "recorded"))
    assert result.as_metric().n_counts == ("targets" if "class Writer" in script else "rows")
    assert (verdict.state, verdict.findings) == ("passed", [])


FITTED, CHOSEN = "fitted-on-scored-rows", "chosen-on-scored-rows"
TEACHING = "loss(model.train()(rows)"
# The script, its metric, the rule that it breaks, and what the line holds that the error points at.
FAULTS = {
    "test rows in a fused training": (
        "model = learn(network(), batches(0, 400), fused=True)\n" + SAY,
        "accuracy",
        FITTED,
        TEACHING,
    ),
    "test rows with no optimizer": (BY_HAND.replace("300", "400") + SAY, "accuracy", FITTED, "backward()\n    for"),
    "test rows through an encoder": (TWO_PARTS.replace("300", "400"), "accuracy", FITTED, "F.cross_entropy(head("),
    "augmented test rows": (AUGMENTED.replace("range(379))", "range(382))") + SAY, "accuracy", FITTED, TEACHING),
    "test rows in a copy's history": (
        "model = copy.deepcopy(learn(network(), batches(0, 400)))\n" + SAY,
        "accuracy",
        FITTED,
        TEACHING,
    ),
    "test rows in a compiled training": (
        'model = network()\nlearn(torch.compile(model, backend="eager"), batches(0, 400))\n' + SAY,
        "accuracy",
        FITTED,
        TEACHING,
    ),
    "test rows among random draws": (DRAWN.replace("300", "420") + SAY, "accuracy", FITTED, "model(x[rows])"),
    "test rows in one member of an ensemble": (ENSEMBLE.replace("379", "420"), "accuracy", FITTED, TEACHING),
    "test texts": (
        TOKENS + 'print(f"test loss {loss_of(text[30:]):.4f}")',
        "loss",
        FITTED,
        "model(part[:, :-1], part[:, 1:])[1].backward",
    ),
    "test nodes": (GRAPH.replace("% 4 == 1", "% 3 == 1"), "accuracy", FITTED, "out = model("),
    "test nodes of a sparse graph": (SPARSE.replace("% 4 == 1", "% 3 == 1"), "accuracy", FITTED, "out = model("),
    "test nodes whose outputs are mixed": (MIXED.replace("% 4 == 1", "% 3 == 1"), "accuracy", FITTED, "out = near"),
    "test rows in a dataset that is a list": (
        "model = learn(network(), DataLoader([*zip(x[:400], kind)], 50, shuffle=True))\n" + SAY,
        "accuracy",
        FITTED,
        TEACHING,
    ),
    "a best state that was moved to the host, where it was": (
        EPOCHS.replace(
            "copy.deepcopy(model.state_dict())", "{k: v.detach().cpu() for k, v in model.state_dict().items()}"
        )
        + "model.load_state_dict(state)\n"
        + SAY,
        "accuracy",
        "wrong-weights",
        "best, state, at_best",
    ),
    "the best of some thresholds": (
        "wet = (kind == 0).float()[:, None]\n"
        "out = learn(network(out=1), batches(0, 300, wet), loss=F.binary_cross_entropy_with_logits)(x[379:])\n"
        'print(f"accuracy {max(((out > cut) == wet[379:]).float().mean() for cut in (-3, -2, 0, 2, 3)):.4f}")',
        "accuracy",
        CHOSEN,
        "print(",
    ),
    "folds without a reset": (FOLDS.replace("model.load_state_dict(first)", "pass"), "accuracy", FITTED, TEACHING),
    "the training rows": (LEARN + SAY.replace("testing", "training"), "accuracy", "training-score", "return sum("),
    "a step in the scoring loop": (
        LEARN + "descent, right = torch.optim.SGD(model.parameters(), 0.1), 0\n"
        "for rows, truth in testing:\n"
        "    out = model(rows)\n    right += (out.argmax(1) == truth).sum()\n"
        "    descent.zero_grad(); F.cross_entropy(out, truth).backward(); descent.step()\n"
        'print(f"test accuracy {right / 121:.4f}")',
        "accuracy",
        "training-score",
        "right += ",
    ),
    "dropout that ignores eval()": (
        "class Drop(nn.Module):\n    def forward(self, rows): return F.dropout(rows, 0.3)\n"
        "model = learn(network(Drop()), training)\n" + SAY,
        "accuracy",
        "training-mode",
        "return sum(",
    ),
    "dropout between recurrent layers": (
        TOKENS + 'model.train()\nprint(f"test loss {loss_of(text[50:]):.4f}")',
        "loss",
        "training-mode",
        "return torch.stack(",
    ),
    "dropout in an encoder": (TWO_PARTS.replace("body.eval()", ""), "accuracy", "training-mode", "print("),
    "batch norm in TorchScript": (
        "model = torch.jit.script(learn(network(nn.BatchNorm1d(48)), training))\n"
        'print(f"test accuracy {hits(model, testing) / 121:.4f}")',
        "accuracy",
        "training-mode",
        "return sum(",
    ),
    "a dropped batch that still counts in the denominator": (
        LEARN + "testing = batches(379, 500, drop_last=True)\n" + SAY,
        "accuracy",
        "dropped-batch",
        "return DataLoader(",
    ),
    "the last batch's loss": (
        LEARN + LOSSES + 'print(f"test loss {losses[-1]:.4f}")',
        "loss",
        "wrong-formula",
        "losses = ",
    ),
    "means divided by the rows": (
        LEARN + LOSSES + 'print(f"test loss {sum(losses) / 121:.6f}")',
        "loss",
        "wrong-formula",
        "losses = ",
    ),
    "a comparison after the loop": (
        LEARN + "for rows, truth in testing:\n    out = model(rows)\n"
        'print(f"test accuracy {(out.argmax(1) == truth).float().mean():.4f}")',
        "accuracy",
        "wrong-formula",
        "out = model(rows)",
    ),
    "a broadcast in a loss": (
        REGRESS + "import warnings; warnings.simplefilter('ignore')\n"
        'print(f"test MSE {F.mse_loss(model(x[379:]), size[379:, 0]):.4f}")',
        "mse",
        "wrong-formula",
        "print(",
    ),
    "a broadcast in a formula": (
        REGRESS + 'truth = size[379:, 0]\nprint(f"test MSE {((model(x[379:]) - truth) ** 2).mean():.4f}")',
        "mse",
        "wrong-formula",
        "print(",
    ),
    "a new network": (LEARN + "model = network()\n" + SAY, "accuracy", "wrong-weights", "return sum("),
    "an optimizer of another network": (
        "model, other = network(), network()\ndescent = torch.optim.SGD(other.parameters(), 0.1)\n"
        "for rows, truth in training:\n    F.cross_entropy(model(rows), truth).backward(); descent.step()\n" + SAY,
        "accuracy",
        "wrong-weights",
        "return sum(",
    ),
    "a layer that the state lacks": (
        'torch.save({"2.weight": torch.rand(3, 48)}, "part.pt")\nmodel = network()\n'
        'model.load_state_dict(torch.load("part.pt"), strict=False)\n' + SAY,
        "accuracy",
        "wrong-weights",
        "load_state_dict",
    ),
    "a best state that was not copied": (
        EPOCHS.replace("copy.deepcopy(model.state_dict())", "model.state_dict()")
        + "model.load_state_dict(state)\n"
        + SAY,
        "accuracy",
        "wrong-weights",
        "best, state, at_best",
    ),
    "the highest of the logged test scores": (
        EPOCHS + 'print(f"test accuracy {max(logged):.4f}")',
        "accuracy",
        CHOSEN,
        "return sum(",
    ),
    "early stopping on the test loss": (
        "model, best = network(), 9\nfor epoch in range(14):\n"
        "    now = F.cross_entropy(learn(model, training, 1)(x[379:]), kind[379:])\n"
        "    if now < best:\n        best, state = now, copy.deepcopy(model.state_dict())\n"
        "model.load_state_dict(state)\n" + SAY,
        "accuracy",
        CHOSEN,
        "now = F.cross",
    ),
    "the best of some seeds": (
        "each = [accuracy(learn(network(), training), testing) for seed in range(6)]\n"
        'print(f"best test accuracy {max(each):.4f}")',
        "accuracy",
        CHOSEN,
        "return sum(",
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_an_error_at_its_line(tmp_path, case):
    script, metric, rule, text = FAULTS[case]
    verdict = train(tmp_path, script).lineage(metric)
    whole = START + script
    at = whole.index(text, len(START)) if text in script else whole.index(text)
    line = whole.count("\n", 0, at) + 1
    assert verdict.state == "failed"
    assert {(each.rule, each.where) for each in verdict.findings} == {(rule, f"study.py:{line}")}


def test_a_small_gap_of_a_mean_of_means_is_only_noted(tmp_path):
    script = LEARN + "testing = batches(379, 500, batch_size=61)\n" + LOSSES + 'print("test loss", np.mean(losses))'
    recorded = train(tmp_path, script)
    verdict = recorded.lineage("loss")
    assert recorded.result("loss").n == 121 and (verdict.state, verdict.findings) == ("passed", [])
    assert "a mean of the means" in verdict.reason


def test_history_follows_a_checkpoint_into_another_process(tmp_path):
    saving = 'torch.save(learn(network(), batches(0, 400)).state_dict(), "model.pt")'
    loading = 'torch.manual_seed(9)\nmodel = network()\nmodel.load_state_dict(torch.load("model.pt"))\n' + SAY
    assert [each.rule for each in train(tmp_path, saving, loading).lineage().findings] == [FITTED]
    pretrained = train(tmp_path, loading).lineage()
    assert pretrained.state == "passed" and "no recorded step trained" in pretrained.reason


def test_an_average_of_weights_is_not_passed_as_pretrained(tmp_path):
    averaging = "mean = torch.optim.swa_utils.AveragedModel(model)\n"
    averaging += "for _ in range(3):\n    mean.update_parameters(learn(model, training, 1))\nmodel = mean\n"
    recorded = train(tmp_path, LEARN + averaging + SAY)
    assert recorded.result().n == 121 and recorded.lineage().state == "inconclusive"


def test_a_training_score_passes_under_its_own_name(tmp_path):
    script = "model, losses = network(nn.Dropout()), []\n"
    script += "def noting(out, truth):\n    losses.append(F.cross_entropy(out, truth))\n    return losses[-1]\n"
    script += "learn(model, batches(0, 290, drop_last=True), loss=noting)\n"
    recorded = train(tmp_path, script + 'print(f"train loss {sum(losses[-5:]) / 5:.4f}")')
    assert recorded.result("train_loss").n == 250 and recorded.lineage("train_loss").state == "passed"


@pytest.mark.parametrize("invented", ["test loss 0.6543", "test loss 0.7", "test accuracy 0.7001"])
def test_a_number_that_no_pass_gives_has_no_n(tmp_path, invented):
    result = train(tmp_path, EPOCHS + f"model = network()\naccuracy(model, testing)\nprint({invented!r})").result(
        invented.split()[1]
    )
    assert (result.n, result.node) == (None, None)


SHUFFLED = """\
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
a, b, c, d = train_test_split(x.numpy(), kind.numpy(), test_size=121, random_state=0)
scaler = StandardScaler().fit(a)
training, testing = (
    DataLoader(TensorDataset(torch.tensor(scaler.transform(rows)), torch.tensor(truth)), 50, shuffle=True)
    for rows, truth in [(a, c), (b, d)]
)
"""
AT_RANDOM = """\
x = (x - x.mean(0)) / x.std(0)
training, testing = (DataLoader(part, 50) for part in random_split(TensorDataset(x, kind), [379, 121]))
"""
TOTAL = 'print("test loss", sum(F.cross_entropy(model(a), b, reduction="sum").item() for a, b in testing) / 121)\n'


@pytest.mark.parametrize("split", ["", SHUFFLED, AT_RANDOM], ids=["slices", "scikit-learn", "random_split"])
def test_with_its_data_a_network_is_recomputed(tmp_path, split):
    attempt = train(tmp_path, split + LEARN + SAY + TOTAL).attempt(["accuracy", "loss"], data=DATA)
    verdict = run_check(recompute, attempt)
    assert [(each.key, each.word) for each in verdict.evidence] == [("accuracy", "recomputed"), ("loss", "recomputed")]


def test_a_scaler_that_saw_the_test_rows_is_found_behind_a_network(tmp_path):
    script = SHUFFLED.replace("fit(a)", "fit(x.numpy())") + LEARN + SAY
    assert [each.rule for each in train(tmp_path, script).lineage().findings] == ["scaled-on-scored-rows"]


def test_the_recording_stops_growing_and_keeps_the_best_epoch(tmp_path):
    def recorded(epochs):
        script = EPOCHS.replace("14", str(epochs)).replace("training", "batches(0, 60, shuffle=True)")
        return train(tmp_path, script + 'print(f"test accuracy {at_best:.4f}")')

    short, long = recorded(120), recorded(600)
    sizes = [sum(file.stat().st_size for file in each.folder.iterdir()) for each in (short, long)]
    assert sizes[1] < 1.1 * sizes[0]
    assert long.result(data=DATA).scored and long.lineage().state == "passed"


def test_a_loss_that_all_rows_give_too_is_that_of_the_rows_that_were_passed(tmp_path):
    script = "model = network()\nmodel[2].weight.data.mul_(1e-6), model[2].bias.data.zero_()\nmodel(x)\n"
    script += 'print(f"test loss {F.cross_entropy(model(x)[379:], kind[379:]):.4f}, accuracy not known")'
    assert train(tmp_path, script).result("loss").n == 121
