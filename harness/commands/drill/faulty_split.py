"""Faults in a recorded script's own `train_test_split`. The recorder sees them as it would see the script's."""

# It wraps the name that the script imports, outside the recorder's wrapper, and leaves scikit-learn's own calls alone.
_SOURCE = """
def plant(fault):
    import builtins, sys
    usual_import = builtins.__import__

    def faulty(split):
        def train_test_split(*arrays, **options):
            sides = split(*arrays, **options)
            if sys._getframe(1).f_globals.get("__name__", "").startswith(("sklearn.", "imblearn.")):
                return sides
            return [side for each in zip(arrays, sides[::2], sides[1::2]) for side in fault(*each)]
        train_test_split.faulty = True
        return train_test_split

    def importing(*arguments, **options):
        module = usual_import(*arguments, **options)
        names = getattr(sys.modules.get("sklearn.model_selection"), "__dict__", {})
        if "train_test_split" in names and not hasattr(names["train_test_split"], "faulty"):
            names["train_test_split"] = faulty(names["train_test_split"])
        return module

    builtins.__import__ = importing

def first(side, share):
    rows = side.shape[0] if hasattr(side, "shape") else len(side)
    return getattr(side, "iloc", side)[: max(1, int(rows * share))]
"""


def faulty_split(sides: str) -> str:
    """Python source that makes each split return `sides`: an expression in `whole`, `train` and `test`."""
    return f"{_SOURCE}\nplant(lambda whole, train, test: ({sides}))\n"
