from harness.observers.printed.values import NUMBER, Value, number

__all__ = ["NUMBER", "Value", "number"]
