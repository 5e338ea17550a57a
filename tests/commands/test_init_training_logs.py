"""`harness init` on the logs of trainings."""

import pytest
from drafting import drafted
from trained import START, needs_torch, soil

SETUP = """\
  | Name | Type   | Params
Trainable params: 9.6 K
Total estimated model params size (MB): 0.038
weight_decay: 0.01
Overriding: dropout = 0.1
"""
# The log, the split that it is about, and its results.
LOGS = {
    "only a validation loss": (
        "step 0: train loss 4.17, val loss 4.18\niter 0: loss 4.20, time 9.1ms\n"
        "step 50: train loss 2.31, val loss 2.52\niter 50: loss 2.40, time 8.7ms\n",
        "val",
        {"loss": {"take": "last"}},
    ),
    "a perplexity": (
        "| end of epoch 1 | valid loss 6.74 | valid ppl 842.41\nEarlyStopping counter: 1 out of 3\n"
        "| End of training | test loss 6.86 | test ppl 948.64\n",
        "test",
        {"loss": {}, "ppl": {}},
    ),
}


@pytest.mark.parametrize("case", LOGS)
def test_results_are_drafted_and_settings_are_not(empty, case):
    log, split, metrics = LOGS[case]
    empty.write("log.txt", SETUP + log)
    experiment = drafted(empty, "cat", "log.txt")
    assert (experiment["split"], experiment["metrics"]) == (split, metrics)


@needs_torch
def test_the_epochs_of_one_network_are_no_table_of_models(empty):
    empty.write("soil.csv", soil())
    script = "model = network()\nfor epoch in range(5):\n    learn(model, training, 1)\n"
    script += '    print(f"Test set: Accuracy: {accuracy(model, testing):.4f}")\n    print("Batch 6/6")\n'
    empty.write("train.py", START + script)
    assert drafted(empty, "python", "train.py")["metrics"] == {"accuracy": {"take": "last"}}
    assert "the last of several, n=121" in empty.read("experiments.yaml")
