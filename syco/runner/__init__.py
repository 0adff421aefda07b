"""Filling in a study's missing answers."""
