"""The search for laws: short formulas that leave only noise, found best first."""
