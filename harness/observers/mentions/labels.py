from harness.observers.printed.labels import SPLITS, split_name, vocabulary

__all__ = ["SPLITS", "split_name", "vocabulary"]
