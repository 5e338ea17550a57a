"""The part of the recorder that runs inside the script's own Python.

That Python may be 3.9 and need not have the harness, so these modules travel as text and never enter `sys.modules`.
They import only each other and what the script has loaded already: `start`, `journal`, `watched` and `generators` run
before the script, and the others once it has imported a watched library, which brings NumPy with it.
"""
