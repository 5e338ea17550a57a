from harness.observers.printed.records import count_of, value_of

__all__ = ["count_of", "value_of"]
