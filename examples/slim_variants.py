"""Run SLIM's six variants, each as a population that inflates and deflates."""

from sklearn.datasets import load_diabetes
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split

import deap_gsgp as gs

X_train, X_test, y_train, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=1)

for variant in ["SLIM+SIG2", "SLIM*SIG2", "SLIM+SIG1", "SLIM*SIG1", "SLIM+ABS", "SLIM*ABS"]:
    best = gs.GSGPRegressor(variant=variant, max_iter=100, random_state=0).fit(X_train, y_train)
    error = rmse(y_test, best.predict(X_test))
    print(f"{variant:<9}  test RMSE {error:.3f}  {best.model_.size:>5,} nodes")

print(f"Test RMSE of the mean: {rmse(y_test, [y_train.mean()] * len(y_test)):.3f}")
