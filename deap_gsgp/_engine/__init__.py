"""The compiled kernels that grow trees, evaluate them and score a sample."""
