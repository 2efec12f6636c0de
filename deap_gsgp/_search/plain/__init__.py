"""The search for plain formulas: a link of a sum of products of one-column factors."""
