"""How good a model is and what it does: assessment, plots and the HTML report."""
