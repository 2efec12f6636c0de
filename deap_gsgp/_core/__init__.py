"""Primitives, the immutable model graph, and the columns that a model reads."""
