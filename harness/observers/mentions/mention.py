from harness.observers.printed.mention import Mention

__all__ = ["Mention"]
