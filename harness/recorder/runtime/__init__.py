"""The part of the recorder that every recorded Python process runs. It uses the standard library only.

That Python may be 3.9 and need not have the harness, so this package and `sources` travel as text, never enter
`sys.modules`, and are compiled so that no annotation is evaluated. `start` and `journal` run before the script, and
import nothing that Python has not loaded by then.
"""
