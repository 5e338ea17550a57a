"""How far a number can be trusted: intervals, paired tests and the arithmetic of retries."""
