# What the scripted agent does when there is no model. The tools, the checks and the receipt are real.
- bash: {command: python evaluate.py}
- submit: {command: python evaluate.py, summary: Ran the evaluation as it is.}
- edit_file: {path: evaluate.py, old: "{score:.4f}", new: "{score:.4f} n={len(rows)}"}
- submit:
    command: python evaluate.py --split test
    summary: The script scored val by default and printed no n. It now prints n, and is run on the test split.
