"""What the commands other than `run` do. Nothing here prints."""
