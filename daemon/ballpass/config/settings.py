"""The base of every table in the configuration file."""

import msgspec


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table. Each part of the daemon declares its own beside its code.

    A field of type `Path` arrives resolved against the configuration's folder. A `ValueError`
    from `__post_init__` is reported as a fault of the table.
    """
