"""Users' files, to and from plain graphs, tables and arrays."""
