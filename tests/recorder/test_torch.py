"""The recorder changes nothing in a PyTorch script, and follows it through the libraries that train for it."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from trained import DATA, START, needs_torch, soil, train

from harness.recorder.launch import prepare
from harness.recorder.reading import read_trace

pytestmark = needs_torch

EVERYTHING = """\
import hashlib, io, pickle, sys, threading
from torch.utils.checkpoint import checkpoint
def show(what, *things):
    saved = b"".join(each.detach().float().numpy().tobytes() for each in things)
    print(what, hashlib.md5(saved + torch.get_rng_state().numpy().tobytes()).hexdigest())

model = learn(network(nn.BatchNorm1d(48), nn.Dropout()), batches(0, 300, shuffle=True, num_workers=2), fused=True)
show("workers", *model.state_dict().values())
with torch.autocast("cpu", torch.bfloat16):
    show("mixed precision", *learn(network(), training).parameters())
for thing in model, model(x), model.state_dict(), (F.cross_entropy, F.dropout, nn.init.normal_):
    torch.save(thing, saved := io.BytesIO())
    print("saved", len(saved.getvalue()))

assert pickle.loads(pickle.dumps(torch.eq)) is torch.eq
def step(model, rows, truth):
    out = F.dropout(model(rows), 0.1)
    return F.cross_entropy(out, truth), torch.eq(out.argmax(1), truth).sum() + (out.argmax(1) == truth).sum()
graphs = []
def backend(graph, inputs):
    graphs.append([node.name for node in graph.graph.nodes])
    return graph.forward
show("a compiled model", *learn(torch.compile(network(nn.Dropout()), backend=backend), training).parameters())
show("a compiled step", *torch.compile(step, backend=backend, fullgraph=True)(network(), x, kind))
class Broken(nn.Linear):
    def forward(self, rows):
        out = super().forward(rows)
        torch._dynamo.graph_break()
        return F.dropout(out, 0.1)
in_place = nn.Sequential(Broken(5, 4), Broken(4, 3))
in_place.compile(backend=backend)
show("a break in the graph", *learn(in_place, training).parameters())
show("through autograd", *learn(torch.compile(network(), backend="aot_eager"), training, 1).parameters())
print(graphs)

class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.loss = network(nn.BatchNorm1d(48), nn.Dropout()), nn.CrossEntropyLoss()
    def forward(self, rows, truth):
        out = F.dropout(self.inner(rows), 0.1, self.training)
        return self.loss(out, truth) + F.mse_loss(out, out * 2) + torch.eq(out.argmax(1), truth).sum()
scripted = torch.jit.script(Scripted())
show(scripted.code, scripted(x, kind), torch.jit.trace(model.eval(), x)(x))
print(torch.fx.symbolic_trace(Scripted()).code, torch.export.export(model, (x,)).graph)

weights = dict(model.named_parameters())
one = lambda weights, row, truth: F.cross_entropy(torch.func.functional_call(model, weights, row[None]), truth[None])
show("per row", *torch.func.vmap(torch.func.grad(one), (None, 0, 0))(weights, x[:4], kind[:4]).values())
for reentrant in True, False:
    checkpoint(model, x.clone().requires_grad_(), use_reentrant=reentrant).sum().backward()
show("recomputed", *(each.grad for each in model.parameters()))
with torch.no_grad(), torch.profiler.profile() as profile:
    nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval()(x[None, :9, :4])
print("fast path", any("_transformer_encoder_layer_fwd" in event.name for event in profile.events()))
class Loud(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        print(function.__name__, end=" ")
        return super().__torch_function__(function, types, args, kwargs)
step(model, x.as_subclass(Loud), kind)[0].backward()
show("lazy", nn.LazyLinear(2)(x), nn.Linear(5, 2)(x.to_sparse()), nn.Linear(5, 2).double()(x[0].double()))
threads = [threading.Thread(target=hits, args=(model, batches(0, 500))) for _ in range(3)]
[each.start() for each in threads], [each.join() for each in threads]
F.mse_loss(model(x)[:, :1], x[:, 0])
print(f"test accuracy {accuracy(model, testing):.4f}", sorted(sys.modules))
model(x[:, :4])
"""


def run(folder, script, *launcher, recorded=True):
    """With the recorder as `sitecustomize`, or an empty one. Returns the process and its trace."""
    (site := folder / f"site-{recorded}").mkdir()
    (recording := site / "recording").mkdir()
    (site / "sitecustomize.py").write_text(f"exec({prepare(recording, None)!r}, {{}})" if recorded else "")
    (folder / "study.py").write_text(START + script)
    (folder / "soil.csv").write_text(soil())
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(site), "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
    env |= {"TMPDIR": str(folder), "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run([sys.executable, *launcher, "study.py"], cwd=folder, env=env, capture_output=True, text=True)
    return done, read_trace(recording)


def test_the_script_cannot_tell(tmp_path):
    (plain, _), (recorded, trace) = run(tmp_path, EVERYTHING, recorded=False), run(tmp_path, EVERYTHING)
    assert "fast path True" in plain.stdout and "shapes cannot be multiplied" in plain.stderr, plain.stderr
    assert recorded.stdout.splitlines() == plain.stdout.splitlines()
    errors = [[line for line in each.stderr.splitlines() if "USDT" not in line] for each in (recorded, plain)]
    assert errors[0] == errors[1]
    assert trace.problems == [] and 121 in {score.n for score in trace.scores}


def test_under_torchrun_it_says_that_it_cannot_join_the_ranks(tmp_path):
    script = """\
torch.distributed.init_process_group("gloo")
share = lambda loader: DataLoader(loader.dataset, 50, sampler=torch.utils.data.DistributedSampler(loader.dataset))
model = learn(nn.parallel.DistributedDataParallel(network()), share(training))
print(f"test accuracy {hits(model, share(testing)) / 61:.4f}")
"""
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    done, trace = run(tmp_path, script, *launcher, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    assert done.stdout.count("test accuracy") == 2, done.stderr
    assert not trace.scores and ["cannot join the ranks" in problem for problem in trace.problems] == [True]


# A GPU is stood in for: each copy to the host ends only when somebody waits for it.
SLOW_DEVICE = """\
tensors, waits = recorder("sources.tensors"), []
class Copy:
    query = staticmethod(lambda: False)
    synchronize = staticmethod(lambda: waits.append("copy"))
def start_copy(tensor, events):
    events.append(Copy)
    return tensor.detach().clone() if tensors.is_tensor(tensor) else tensor
tensors._start_copy = start_copy
for name in "item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__", "nonzero", "unique":
    def reading(tensor, *args, function=getattr(torch.Tensor, name), name=name):
        waits.extend([name] * recorder("sources.torch")._thread.is_busy)
        return function(tensor, *args)
    setattr(torch.Tensor, name, reading)
model = network()
for epoch in range(3):
    learn(model, batches(0, STOP, shuffle=True), 1, fused=True)
    accuracy(model, validation)
assert not waits, waits
print(f"test accuracy {accuracy(model, testing):.4f}")
"""


@pytest.mark.parametrize(("stop", "state"), [(300, "passed"), (400, "failed")])
def test_no_step_waits_for_a_copy_to_the_host(tmp_path, stop, state):
    recorded = train(tmp_path, SLOW_DEVICE.replace("STOP", str(stop)))
    assert (recorded.result().n, recorded.lineage().state) == (121, state)


LIGHTNING = """\
import lightning
from lightning.pytorch.callbacks import ModelCheckpoint
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = network(nn.Dropout(0.2))
    def training_step(self, batch):
        return F.cross_entropy(self.net(batch[0]), batch[1])
    def validation_step(self, batch):
        self.log("val_loss", F.cross_entropy(self.net(batch[0]), batch[1]))
    def test_step(self, batch):
        self.log("test_acc", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.1)
for name, watched in ("honest", validation), ("tuned", testing):
    logger, best = lightning.pytorch.loggers.CSVLogger(".", name), ModelCheckpoint(monitor="val_loss")
    trainer = lightning.Trainer(max_epochs=12, logger=logger, callbacks=best, enable_progress_bar=False)
    trainer.fit(Model(), training, watched)
    trainer.test(dataloaders=testing, ckpt_path="best", verbose=False)
"""


@pytest.mark.skipif(not find_spec("lightning"), reason="Lightning is not installed")
def test_lightnings_log_gets_its_n(tmp_path):
    recorded = train(tmp_path, LIGHTNING)
    honest, tuned = ({"results": f"{name}/version_0/metrics.csv"} for name in ("honest", "tuned"))
    assert recorded.result(**honest).n == 121 and recorded.result(data=DATA, **honest).scored
    assert recorded.result({"val_loss": {"take": "last"}}, **honest).n == 79
    assert recorded.lineage(**honest).state == "passed"
    assert [each.rule for each in recorded.lineage(**tuned).findings] == ["chosen-on-scored-rows"]


TRAINER = """\
import transformers
words = (x * 2).clamp(-4, 4).long() + 5 + 10 * torch.arange(5)
rows = [{"input_ids": words[at], "labels": kind[at]} for at in range(500)]
sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
for name, stop in ("honest", 300), ("leaky", 420):
    model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=60, num_labels=3, **sizes))
    options = {"eval_strategy": "epoch", "per_device_train_batch_size": 25, "gradient_accumulation_steps": 2}
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(name, num_train_epochs=1, learning_rate=0.01, report_to=[], **options),
        train_dataset=rows[:stop],
        eval_dataset=rows[379:],
        compute_metrics=lambda found: {"accuracy": (found.predictions.argmax(1) == found.label_ids).mean()},
    )
    trainer.train()
    trainer.save_state()
"""


@pytest.mark.skipif(not (find_spec("transformers") and find_spec("accelerate")), reason="Trainer is not installed")
def test_trainers_state_gets_its_n(tmp_path):
    recorded, metrics = train(tmp_path, TRAINER), {name: {"take": "last"} for name in ("eval_loss", "eval_accuracy")}
    honest, leaky = ({"results": f"{name}/trainer_state.json"} for name in ("honest", "leaky"))
    assert [result.n for result in recorded.results(metrics, **honest).values()] == [121, 121]
    assert recorded.lineage(metrics, **honest).text == ""
    assert [each.rule for each in recorded.lineage(metrics, **leaky).findings] == ["fitted-on-scored-rows"]


KERAS = """\
import keras
keras.utils.set_random_seed(0)
x, kind = x.numpy(), kind.numpy()
apart, scored, layers = slice(300, 379), slice(379, 500), keras.layers
for name, stop, watched in ("honest", 300, apart), ("leaky", 400, apart), ("tuned", 300, scored):
    model = keras.Sequential([layers.Dense(48, "tanh"), layers.Dropout(0.2), layers.Dense(3, "softmax")])
    model.compile(keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"])
    stopping = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
    model.fit(x[:stop], kind[:stop], 100, 20, 0, [stopping], validation_data=(x[watched], kind[watched]))
    print("{0} loss: {1} {0} accuracy: {2}".format(name, *model.evaluate(x[379:], kind[379:], verbose=0)))
"""


@pytest.mark.skipif(not find_spec("keras"), reason="Keras is not installed")
def test_keras_on_torch(tmp_path):
    recorded = train(tmp_path, KERAS)

    def declared(name):
        return {metric: {"pattern": rf"{name} {metric}: (?P<value>\S+)"} for metric in ("loss", "accuracy")}

    assert [result.n for result in recorded.results(declared("honest")).values()] == [121, 121]
    assert recorded.lineage(declared("honest")).state == "passed"
    assert [each.rule for each in recorded.lineage(declared("leaky")).findings] == ["fitted-on-scored-rows"]
    assert [each.rule for each in recorded.lineage(declared("tuned")).findings] == ["chosen-on-scored-rows"]
