"""A package with data."""

# As some libraries keep it, from the time of the build.
OPEN = open
