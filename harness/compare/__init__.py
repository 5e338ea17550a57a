"""One result beside another: the stored receipt's, a baseline's, or that of the command before a search."""
