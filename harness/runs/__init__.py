"""A run from its first check to its receipt, and what is done with receipts afterwards."""
