"""Data sets × estimators × splits: running them, storing the results and comparing them."""
