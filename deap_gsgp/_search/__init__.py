"""From training data to a fitted state: the climbs, the laws, and the choice of the model."""
