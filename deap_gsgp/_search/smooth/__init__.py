"""The smooth climbs: few terms, whose factors are functions of weighted sums of inputs."""
