"""Types of the module in `native/extension.c`."""

def attach(hooks: object, open_figures: object, last_shown: object, generator: object, /) -> None:
    """Each call then gives `generator` new entropy first, and tells `hooks` of figures last."""
