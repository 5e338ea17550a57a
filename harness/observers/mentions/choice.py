from harness.observers.printed.choice import OtherSplit

__all__ = ["OtherSplit"]
