"""The DEAP side: the individual, primitive sets, operators, samplers and algorithms."""
