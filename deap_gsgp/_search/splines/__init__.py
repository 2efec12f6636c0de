"""Climbs in the manner of MARS: many basis functions, each a product of ramps and tests."""
