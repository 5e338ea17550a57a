"""The recorder: what an unchanged script reads, fits, predicts and scores.

`launch` loads `runtime/` and `sources/` into the script's Python, where they write events. `reading` turns those into
the `graph`. `confirm` finds the score behind a claim, and `scored_rows` finds that score's rows in the declared data.
"""
