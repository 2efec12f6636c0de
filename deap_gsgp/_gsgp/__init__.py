"""The published methods: the DEAP toolbox, SSHC, the SLM, populations and pruning."""
