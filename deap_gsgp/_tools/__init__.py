"""Model files, tables, data sets, plots, experiments and the command line."""
