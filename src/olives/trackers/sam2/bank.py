"""What is remembered of one object, and for how long."""

from typing import NamedTuple

from torch import Tensor

MOST_PROMPTED = 3
"""Prompted frames that are kept: the first, and the latest ones. Each adds to the cost of every later frame."""


class Memory(NamedTuple):
    """One object on one frame."""

    frame: int
    tokens: Tensor
    """(positions, channels): the frame's features fused with the object's mask."""
    pointer: Tensor
    """(channels,): the decoder's summary of the object."""


class Bank:
    """A bounded store of one object's memories: prompted frames, and the frames just before this one."""

    def __init__(self, recent_maps: int, recent_pointers: int) -> None:
        self._prompted: list[Memory] = []
        self._maps: list[Tensor] = []
        self._pointers: list[Tensor] = []
        self._most = recent_maps, recent_pointers

    def add(self, memory: Memory, *, prompted: bool) -> None:
        """Keep a memory. There must be one for every frame from the first prompt on."""
        if not prompted:
            self._maps = [memory.tokens, *self._maps][: self._most[0]]
            self._pointers = [memory.pointer, *self._pointers][: self._most[1]]
            return
        self._prompted.append(memory)
        if len(self._prompted) > MOST_PROMPTED:
            del self._prompted[1]
        # The frames that led up to a correction show the very mistake that it corrects.
        self._maps.clear()
        self._pointers.clear()

    def maps(self) -> list[tuple[int, Tensor]]:
        """Token maps with their ages in frames. A prompted frame never ages, and has 0."""
        return [(0, memory.tokens) for memory in self._prompted] + list(enumerate(self._maps, 1))

    def pointers(self, frame: int) -> list[tuple[int, Tensor]]:
        """Pointers with their ages, as seen from `frame`."""
        return [(frame - memory.frame, memory.pointer) for memory in self._prompted] + list(
            enumerate(self._pointers, 1)
        )
