"""What is kept of a run: attempt records, events and receipts."""
