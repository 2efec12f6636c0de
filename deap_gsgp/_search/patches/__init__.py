"""The climb over patches: many small bounded corrections, each a product of rises and tests."""
