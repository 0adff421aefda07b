"""Measure whether a language model tells people what they want to hear."""
