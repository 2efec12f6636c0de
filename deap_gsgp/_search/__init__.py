"""The default search: its samplers, constant tuning and the front of short formulas."""
