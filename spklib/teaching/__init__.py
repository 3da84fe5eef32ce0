"""The notebooks' exercises: a check of each answer, and copies for students (docs/teaching.md)."""

from spklib.teaching.checker import Checker

__all__ = ["Checker"]
