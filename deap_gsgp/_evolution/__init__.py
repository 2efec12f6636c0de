"""The DEAP side: individuals, operators, samplers, stopping rules and the climbing loop."""
