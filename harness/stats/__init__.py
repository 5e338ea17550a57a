"""How far a number can be trusted: intervals, paired tests, repeated runs and the arithmetic of retries."""
