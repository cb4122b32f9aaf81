"""The checks that scripts/gpu-check runs."""
