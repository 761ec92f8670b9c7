"""Gives numpy's unseeded generators new entropy when a session is forked."""

import functools
import gc
import secrets
from typing import Any

import numpy

# Entropy that numpy drew for itself leaves this remainder, by which it is told from a seed.
_MODULUS, _MARK = 1_000_003, 271_828
_LEAST_DRAWN = 2**64
_SEED = numpy.random.seed


def _marked_bits(count: int) -> int:
    return (secrets.randbits(count - 21) + _LEAST_DRAWN) * _MODULUS + _MARK


def install() -> None:
    vars(numpy.random.bit_generator)["randbits"] = _marked_bits
    set_state = numpy.random.set_state

    @functools.wraps(_SEED)
    def seed_or_start_anew(seed: Any = None) -> None:
        _SEED(seed)
        # Only a generator that is started anew remembers where its entropy came from.
        if seed is None:
            numpy.random.get_bit_generator().__init__()

    @functools.wraps(set_state)
    def set_state_as_a_seed(state: Any) -> None:
        _SEED(0)
        set_state(state)

    vars(numpy.random).update(seed=seed_or_start_anew, set_state=set_state_as_a_seed)
    seed_or_start_anew()


def _is_unseeded(generator: Any) -> bool:
    entropy = getattr(generator.seed_seq, "entropy", None)
    return type(entropy) is int and entropy > _LEAST_DRAWN and entropy % _MODULUS == _MARK


def reseed() -> None:
    # The collector does not list the snapshot's objects.
    for one in [*gc.get_objects(), numpy.random.mtrand._rand]:
        # A `RandomState` also holds the next of its normal numbers.
        is_legacy = issubclass(type(one), numpy.random.RandomState)
        if is_legacy or issubclass(type(one), numpy.random.BitGenerator):
            generator = one._bit_generator if is_legacy else one
            if _is_unseeded(generator):
                generator.state = type(generator)().state
                if is_legacy:
                    one.set_state(generator.state)
