from harness.observers.printed.values import count_of, value_of

__all__ = ["count_of", "value_of"]
