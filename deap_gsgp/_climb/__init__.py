"""The climbing loop, the neighbourhoods that it samples, and the rules that stop it."""
