# What the scripted agent does when there is no model. The tools, the checks and the receipt are real.
- submit: {command: python evaluate.py, summary: Ran the evaluation as it is.}
- read_file: {path: evaluate.py}
- edit_file: {path: evaluate.py, old: "accuracy(models[pair], test)", new: "accuracy(models[pair], val)"}
- submit:
    command: python evaluate.py
    summary: The pair of measurements was selected on the test split. It is now selected on val.
