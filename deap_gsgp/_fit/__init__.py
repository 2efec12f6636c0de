"""Fitting a formula's constants: what is minimised, the linear view of it, and the tuner."""
