"""Models as sympy, LaTeX, Python, C and Excel."""
