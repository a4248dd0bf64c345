"""The exceptions. Each also has the bases that NumPy's would have in its place."""

import numpy as np


class Error(Exception):
    """The base of every error that Spillway raises."""


class ShapeError(Error, ValueError, IndexError):
    """Shapes that do not fit together, or an axis or a position that does not exist."""


class ArgumentError(Error, ValueError, TypeError):
    """Any other bad argument or setting."""


class NumericError(Error, np.linalg.LinAlgError, ArithmeticError):
    """A singular, indefinite or non-finite operand, or a method that did not converge.

    It is raised where the result is read, which may be later than the call.
    """


class OutOfMemory(Error, MemoryError):
    """A request that the budgets cannot hold."""


class FileError(Error, OSError):
    """A file that cannot be opened or understood."""


class DeviceError(Error, RuntimeError):
    """A failed call to a driver or a vendor's library."""


class ConflictError(Error, RuntimeError):
    """Two iterations of a `parfor` changed the same cells or array."""


class RemoteError(Error, RuntimeError):
    """Another rank failed, or left the program's path."""


for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "spillway"
