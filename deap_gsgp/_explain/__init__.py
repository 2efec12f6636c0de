"""What each column does to a fitted model: contributions to a row, and tables of effects."""
