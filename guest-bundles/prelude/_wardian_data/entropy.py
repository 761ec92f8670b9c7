"""Gives numpy's unseeded generators new entropy when a session is forked."""

import gc
import secrets
from typing import Any

import numpy

# Entropy that numpy drew for itself leaves this remainder, by which it is told from a seed.
_MODULUS, _MARK = 1_000_003, 271_828
_LEAST_DRAWN = 2**64


def _marked_bits(count: int) -> int:
    return (secrets.randbits(count - 21) + _LEAST_DRAWN) * _MODULUS + _MARK


def install() -> None:
    vars(numpy.random.bit_generator)["randbits"] = _marked_bits
    numpy.random.seed()
    set_state = numpy.random.set_state

    def set_state_as_a_seed(state: Any) -> None:
        numpy.random.seed(0)
        set_state(state)

    vars(numpy.random)["set_state"] = set_state_as_a_seed


def reseed() -> None:
    # The collector does not list the snapshot's objects.
    made = [one for one in gc.get_objects() if issubclass(type(one), numpy.random.BitGenerator)]
    for generator in [*made, numpy.random.get_bit_generator()]:
        entropy = getattr(generator.seed_seq, "entropy", None)
        if type(entropy) is int and entropy > _LEAST_DRAWN and entropy % _MODULUS == _MARK:
            generator.state = type(generator)().state
