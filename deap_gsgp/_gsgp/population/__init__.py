"""A population whose generations are made as arrays, for `GSGPRegressor`."""
