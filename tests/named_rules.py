from cbl.rules import names


def named(name):
    """A rule of the registry, with any option that has no default."""
    return names.named(name, **{"clip": 2.0} if "clip" in names.options_of(name) else {})
