"""The model file: one versioned JSON format for individuals, checkpoints and estimators."""
