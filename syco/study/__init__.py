"""A study as its file gives it, and as the store keeps it."""

from syco.study.file import Study, load_study
from syco.study.lookup import StoredStudy, find_stored, find_study
from syco.study.register import register

__all__ = ["StoredStudy", "Study", "find_stored", "find_study", "load_study", "register"]
