"""Compiled machinery shared by all operators and rules. None of the paper's equations is here."""
