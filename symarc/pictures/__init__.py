"""The paper's figures, drawn from its settings."""

from symarc.pictures.catalogue import FIGURES, draw, save

__all__ = ["FIGURES", "draw", "save"]
