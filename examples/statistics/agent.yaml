# What the scripted agent does when there is no model. The tools, the checks and the receipt are real.
- read_file: {path: analyse.py}
- submit: {command: python analyse.py, summary: Reran the four statistics with the script unchanged.}
