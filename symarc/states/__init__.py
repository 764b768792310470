"""States: given point by point, on a grid, from draws or from a table."""
