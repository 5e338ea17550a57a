"""The measurements behind the figures in the docs. Run each from the repository's root."""
