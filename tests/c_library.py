"""The C library, through ctypes."""

import ctypes as c

import numpy as np

import elmcore

PREFIX = elmcore.library_prefix()
OK, BAD_ARGUMENT, NOT_FINITE, OVERFLOW, _, CANNOT_OPEN, BAD_FILE, OUT_OF_MEMORY = range(8)


class Matrix(c.Structure):
    _fields_ = (("data", c.c_void_p), ("type", c.c_int), ("rows", c.c_int64), ("cols", c.c_int64))


class Library:
    """The C interface, as another language sees it."""

    def __init__(self):
        self.native = c.CDLL(str(next(PREFIX.glob("lib*/**/libelmcore.so"))))

    def __getattr__(self, name):
        function = self.native[f"elmcore_{name}"]
        if name.endswith(("error", "label", "name", "version", "text")):
            function.restype = c.c_char_p
        kinds = {int: c.c_int64, float: c.c_double, np.ndarray: lambda array: array.ctypes}
        return lambda *given: function(*(kinds.get(type(a), lambda same: same)(a) for a in given))

    def new(self, name, *arguments):
        handle = c.c_void_p()
        assert getattr(self, name)(*arguments, c.byref(handle)) == OK, self.last_error()
        return handle


def matrix(array):
    array = np.ascontiguousarray(array.reshape(len(array), -1))
    view = Matrix(array.ctypes.data, " fdBl".index(array.dtype.char), *array.shape)
    view.owner = array
    return c.byref(view)


class Options(c.Structure):
    _fields_ = (
        *(
            ("classes", c.c_int64),
            ("hidden", c.c_int64),
            ("alpha", c.c_double),
            ("gain", c.c_double),
        ),
        *(
            ("activation", c.c_char_p),
            ("seed", c.c_uint64),
            ("forgetting", c.c_double),
            ("warm_up", c.c_int64),
        ),
    )


def options(**given):
    return c.byref(Options(**given))
