"""Answers collected elsewhere, and answers for use elsewhere."""
