"""Builds the bundle `unix`: bash and the GNU tools, as one module."""
