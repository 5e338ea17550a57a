"""`experiments.yaml` as typed values."""
