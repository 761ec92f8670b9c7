"""Without `ssl`, an https URL would be called an unknown type."""

from typing import Any

from ..absent import NO_NETWORK


def adapt(request: Any) -> None:
    def https_open(handler: object, url: object) -> None:
        raise request.URLError(NO_NETWORK)

    request.UnknownHandler.https_open = https_open
