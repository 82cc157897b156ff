"""What can be said of any setting: its bounds beside its runs, and the checks on it."""
