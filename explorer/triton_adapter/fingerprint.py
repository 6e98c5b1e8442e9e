"""MLIR's own test of whether a module changed, which is far quicker than printing it.

Half of all passes change nothing. Python is not offered `mlir::OperationFingerPrint`, but from Triton 3.7
libtriton exports it for plug-ins.
"""

from __future__ import annotations

import ctypes
from collections import deque
from typing import Any

from triton._C import libtriton

_library = ctypes.PyDLL(libtriton.__file__)
_parent_of_block = getattr(_library, "_ZN4mlir5Block11getParentOpEv", None)
_construct = getattr(_library, "_ZN4mlir20OperationFingerPrintC1EPNS_9OperationEb", None)
_ROOM = 64  # It is a SHA-1 digest, of 20 bytes.


def body_of(module: Any) -> Any:
    """The module's block, or None if that is empty."""
    last: deque[Any] = deque(maxlen=2)
    module.walk(last.append)  # The module comes last, after the last operation of its body.
    return last[0].get_block() if len(last) == 2 else None


def fingerprint(module: Any) -> bytes | None:
    """A digest of every operation, with its attributes, operands and types. None if Triton cannot tell."""
    if not (_parent_of_block and _construct and (body := body_of(module))):
        return None
    _parent_of_block.restype = ctypes.c_void_p
    operation = ctypes.c_void_p(_parent_of_block(ctypes.c_void_p(body.id())))
    digest = ctypes.create_string_buffer(_ROOM)
    _construct(digest, operation, ctypes.c_bool(True))
    return digest.raw
