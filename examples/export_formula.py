"""Fit the diabetes table, prune the model, and take it to sympy, LaTeX, Python, C and Excel.

The files are written to the current folder.
"""

from pathlib import Path

import numpy as np
import sympy
from sklearn.datasets import load_diabetes

import deap_gsgp as gs

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = gs.SSHCRegressor(prune=True, random_state=0).fit(X, y)

formula = gs.simplify(model)
function = sympy.lambdify([sympy.Symbol(name) for name in X], formula)
print("Largest gap from predict:", np.abs(function(*X.to_numpy().T) - model.predict(X)).max())

Path("model.tex").write_text(gs.to_latex(model), encoding="utf-8")
Path("model.py").write_text(gs.to_python(model), encoding="utf-8")
Path("model.c").write_text(gs.to_c(model), encoding="utf-8")
gs.to_excel(model, "model.xlsx", X.head(20))
print("Wrote model.tex, model.py, model.c and model.xlsx.")
print("Rounded:", gs.shorten(model, X, digits=4))
