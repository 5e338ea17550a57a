"""Find each place where a text or a record gives a metric a value, and choose between those places."""
