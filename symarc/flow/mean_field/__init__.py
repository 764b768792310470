"""Mean-field flows on many points, reduced to interpolation nodes in the value of f."""
