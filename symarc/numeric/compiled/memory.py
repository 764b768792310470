"""Structs and arrays that Python lays out and kernels use, all in one relocatable buffer.

A `Struct` subclass declares its fields by annotations. Python builds a graph of instances, `Image`
serialises the graph once, and each `Memory` is a private copy at its own address.
"""

import ctypes
import inspect
import sys
import typing
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Final, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_method,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from symarc.numeric.compiled.compiler import CALLEE_OPTIONS, entry_point
from symarc.numeric.compiled.magnitudes import LOG_MAGNITUDE
from symarc.numeric.compiled.vectors import LANE_COUNT

_WORD_BYTES = 8
_ALIGNMENT_WORDS = 8

# Arguments of `bind_entry_point`, with one axis of any stride.
type FloatVector = NDArray[np.float64]
type IntegerVector = NDArray[np.int64]
type Entry = Callable[..., Any]

_ARGUMENT_TYPES: Final = {
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    FloatVector: types.float64[:],
    IntegerVector: types.int64[:],
}


class Array[T]:
    """`length` words, initially 0, and padding to whole SIMD vectors. A kernel sees a pointer.

    Snapshots copy `persistent` arrays.
    """

    def __init__(self, length: int, persistent: bool = False) -> None:
        self.length, self.persistent = length, persistent

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...

        def __setitem__(self, index: int, value: T) -> None: ...


class Floats(Array[float]):
    pass


class ConstantFloats(Floats):
    """An array that initially holds `values`."""

    def __init__(self, values: Sequence[float] | NDArray[np.floating]) -> None:
        super().__init__(len(values))
        self.values = np.asarray(values, np.float64)


class Integers(Array[int]):
    pass


class Magnitudes(Floats):
    """Elements have the magnitude type of the root struct."""


class External(int):
    """The address of C-contiguous `values`, as a field that every copy of an image shares."""

    values: NDArray[np.generic]

    def __new__(cls, values: NDArray[np.generic]) -> Self:
        address = super().__new__(cls, values.ctypes.data)
        address.values = values
        return address


class Struct:
    """Fields are int, float, arrays, structs or sequences of structs. One that is unset is 0."""

    has_log_magnitudes: ClassVar[bool] = False

    def __init__(self, **fields: Field) -> None:
        self.__dict__.update(fields)


type Link = Struct | Sequence[Struct]
type Storage = Array[float] | Array[int]
type Field = int | float | Storage | Link


def _read_fields(struct_class: type) -> dict[str, type]:
    hints = typing.get_type_hints(struct_class)
    return {name: hint for name, hint in hints.items() if typing.get_origin(hint) is not ClassVar}


class Fields(ctypes.Structure):
    """The words of a struct in a `Memory`, by name. It is valid while that Memory exists."""

    __slots__ = ()
    __getitem__ = ctypes.Structure.__getattribute__
    __setitem__ = ctypes.Structure.__setattr__


def _make_fields_class(struct_class: type) -> type[Fields]:
    fields = [
        (name, ctypes.c_double if hint is float else ctypes.c_int64)
        for name, hint in _get_fields(struct_class).items()
    ]
    return type(struct_class.__name__, (Fields,), {"_fields_": fields, "__slots__": ()})


_get_fields: Callable[[type], dict[str, type]] = cache(_read_fields)
_get_fields_class: Callable[[type], type[Fields]] = cache(_make_fields_class)


class Image[R: Struct]:
    """The layout and the initial contents of everything that `root` refers to."""

    def __init__(self, root: R) -> None:
        self.root: Final = root
        self.offsets: dict[int, int] = {}  # in words, by the id of a struct, sequence or array
        self._words: list[int | float] = []
        self._references: list[tuple[int, Link | Storage]] = []
        arrays = self._serialise_structs()
        for array in arrays:
            if isinstance(array, ConstantFloats):
                self.offsets[id(array)] = len(self._words)
                self._words += array.values.view(np.int64).tolist()
                self._words += [0] * (-array.length % LANE_COUNT)
        arrays = [array for array in arrays if id(array) not in self.offsets]
        self.length = len(self._words)
        # This order makes the magnitudes contiguous, and the persistent arrays too.
        starts = []
        for group in (False, False), (True, False), (True, True), (False, True):
            starts.append(self.length)
            self._allocate([a for a in arrays if (type(a) is Magnitudes, a.persistent) == group])
        self.magnitudes, self.persistent = (
            slice(starts[1], starts[3]),
            slice(starts[2], self.length),
        )
        # Each word of the header, followed by 1 if it is an offset in bytes and else by 0.
        self.relocations = np.zeros(2 * len(self._words), np.int64)
        self.relocations[::2] = self._words
        for index, target in self._references:
            self.relocations[2 * index : 2 * index + 2] = _WORD_BYTES * self.offsets[id(target)], 1
        self.fields_class = _get_fields_class(type(root))
        self.numba_type = StructType(type(root), root.has_log_magnitudes)

    def _serialise_structs(self) -> list[Storage]:
        arrays: dict[int, Storage] = {}
        pending: list[Link | Storage] = [self.root]
        for target in pending:
            if isinstance(target, Array):
                arrays[id(target)] = target
            elif id(target) not in self.offsets:
                self.offsets[id(target)] = len(self._words)
                if isinstance(target, Struct):
                    fields = _get_fields(type(target)).items()
                    entries = [(hint, target.__dict__.get(name, 0)) for name, hint in fields]
                else:
                    entries = [(Struct, element) for element in target]
                for hint, value in entries:
                    if hint is float:
                        value = np.float64(value).view(np.int64)
                    elif not isinstance(value, int):
                        self._references.append((len(self._words), value))
                        pending.append(value)
                        value = 0
                    self._words.append(value)
        return list(arrays.values())

    def _allocate(self, arrays: list[Storage]) -> None:
        for array in arrays:
            if array.length >= _ALIGNMENT_WORDS:
                self.length += -self.length % _ALIGNMENT_WORDS
            self.offsets[id(array)] = self.length
            self.length += array.length + -array.length % LANE_COUNT


class Memory[R: Struct]:
    """A copy of `image` to pass to a kernel. `fields` reads and writes the root's numbers."""

    def __init__(self, image: Image[R]) -> None:
        self.image: Final = image
        self._numba_type_ = image.numba_type
        buffer = np.zeros(image.length + _ALIGNMENT_WORDS, np.int64)
        self.address, padding = bind_entry_point(_copy_header)(buffer, image.relocations)
        self.words = buffer[padding : padding + image.length]
        self._floats = self.words.view(np.float64)
        if image.root.has_log_magnitudes:
            self._floats[image.magnitudes] = -np.inf
        self._attached: list[NDArray[np.generic]] = []
        self.fields = image.fields_class.from_address(self.address)  # the root comes first

    def get_fields(self, struct: Struct) -> Fields:
        return _get_fields_class(type(struct)).from_address(self._get_address(struct))

    def get_scalars(self, array: Floats) -> ctypes.Array[ctypes.c_double]:
        """Return a view for access to single entries, which is valid while this Memory exists."""
        return (ctypes.c_double * array.length).from_address(self._get_address(array))

    def get_floats(self, array: Storage, max_length: int = sys.maxsize) -> NDArray[np.float64]:
        offset = self.image.offsets[id(array)]
        return self._floats[offset : offset + min(array.length, max_length)]

    def get_integers(self, array: Array[int]) -> NDArray[np.int64]:
        offset = self.image.offsets[id(array)]
        return self.words[offset : offset + array.length]

    def attach(self, struct: Struct, field: str, values: NDArray[np.generic]) -> None:
        """Make a field point to the C-contiguous `values`, which are not copied."""
        self._attached.append(values)
        self.get_fields(struct)[field] = values.ctypes.data

    def get_persistent_words(self) -> NDArray[np.int64]:
        return self.words[self.image.persistent]

    def _get_address(self, target: Struct | Storage) -> int:
        return self.address + _WORD_BYTES * self.image.offsets[id(target)]


@entry_point
def _copy_header(buffer: IntegerVector, relocations: IntegerVector) -> tuple[int, int]:
    """Write the header at the first aligned word of `buffer`. Return its address and index."""
    start = int(np.int64(buffer.ctypes.data))
    padding = -start // _WORD_BYTES % _ALIGNMENT_WORDS
    address = start + padding * _WORD_BYTES
    for index in range(len(relocations) // 2):
        buffer[padding + index] = relocations[2 * index] + address * relocations[2 * index + 1]
    return address, padding


@cache
def bind_entry_point(kernel: Dispatcher, root_class: type[Struct] | None = None) -> Entry:
    """Return the machine code of an `entry_point` for the types that its annotations name.

    Numba's dispatch takes longer than a small kernel does. Without it nothing checks the
    arguments. A struct is passed as its Memory, and `root_class` overrides its annotation.
    """
    argument_types = []
    for parameter in inspect.signature(kernel.py_func).parameters.values():
        if (hint := parameter.annotation) in _ARGUMENT_TYPES:
            argument_types.append(_ARGUMENT_TYPES[hint])
        else:
            struct_class = root_class or hint
            argument_types.append(StructType(struct_class, struct_class.has_log_magnitudes))
    return kernel.compile(tuple(argument_types))


class StructType(types.Type):
    """The Numba type of a pointer to a `struct_class`."""

    def __init__(self, struct_class: type[Struct], has_log_magnitudes: bool) -> None:
        self.struct_class, self.has_log_magnitudes = struct_class, has_log_magnitudes
        super().__init__(f"{struct_class.__name__}{int(has_log_magnitudes)}")

    def get_field_type(self, hint: type) -> types.Type:
        if typing.get_origin(hint) is Sequence:
            return types.CPointer(self.get_field_type(*typing.get_args(hint)))
        if issubclass(hint, Struct):
            return StructType(hint, self.has_log_magnitudes)
        if hint is Magnitudes and self.has_log_magnitudes:
            return types.CPointer(LOG_MAGNITUDE)
        element = types.int64 if hint in (int, Integers) else types.float64
        return types.CPointer(element) if issubclass(hint, Array) else element


def compiled_method[F: Callable[..., object]](method: F) -> F:
    """Make a method of a `Struct` callable from kernels, with each subclass's own override."""

    @overload_method(StructType, method.__name__, jit_options=CALLEE_OPTIONS, strict=False)
    @wraps(method)  # Numba reads the signature
    def select_override(struct: StructType, *_: types.Type) -> Callable[..., object]:
        return getattr(struct.struct_class, method.__name__)

    return method


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: models.DataModel, numba_type: StructType) -> None:
        super().__init__(manager, numba_type, ir.IntType(64).as_pointer())


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> types.Type | None:
        hint = _get_fields(struct.struct_class).get(name)
        return None if hint is None else struct.get_field_type(hint)


def _emit_field_pointer(context, builder, struct, pointer, name):  # type: ignore[no-untyped-def]
    fields = _get_fields(struct.struct_class)
    word = builder.gep(pointer, [ir.IntType(64)(list(fields).index(name))])
    field_type = struct.get_field_type(fields[name])
    return builder.bitcast(word, context.get_value_type(field_type).as_pointer()), field_type


@lower_getattr_generic(StructType)
def _emit_load(context, builder, struct, pointer, name):  # type: ignore[no-untyped-def]
    return builder.load(_emit_field_pointer(context, builder, struct, pointer, name)[0])


@lower_setattr_generic(StructType)
def _emit_store(context, builder, signature, args, name):  # type: ignore[no-untyped-def]
    field, field_type = _emit_field_pointer(context, builder, signature.args[0], args[0], name)
    builder.store(context.cast(builder, args[1], signature.args[1], field_type), field)


@unbox(StructType)
def _emit_unbox(struct, memory, unboxer):  # type: ignore[no-untyped-def]
    boxed = unboxer.pyapi.object_getattr_string(memory, "address")
    address = unboxer.pyapi.long_as_longlong(boxed)
    unboxer.pyapi.decref(boxed)
    return NativeValue(unboxer.builder.inttoptr(address, ir.IntType(64).as_pointer()))
