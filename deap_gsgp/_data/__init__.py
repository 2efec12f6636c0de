"""Checked rows, their encodings, and the losses that measure a model on them."""
