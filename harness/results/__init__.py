"""The results of an attempt: `resolve` makes them from its claims and its trace, and checks read them."""
