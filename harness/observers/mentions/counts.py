from harness.observers.printed.counts import names_n

__all__ = ["names_n"]
