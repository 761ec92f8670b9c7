"""Changes to standard modules. The `adapt` of `a__b.py` is given `a.b` when that has loaded."""
