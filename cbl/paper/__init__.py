"""This paper: its claims, its figures and the report."""
