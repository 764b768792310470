"""Decorators and intrinsics for compiled kernels.

Kernels allocate nothing and use raw pointers, so Numba's reference counting is disabled. That
shortens both compilation and calls.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.extending import intrinsic, register_jitable

_COMPILE_NOTICE = "symarc: compiling a numerical kernel; later runs load it from the disk cache"

type Emitter = Callable[[object, ir.IRBuilder, object, tuple[ir.Value, ...]], ir.Value | None]
type Intrinsic = tuple[object, Emitter]


class _CalleeLibrary(JITCodeLibrary):
    """Numba optimises and emits each function again in every caller, which triples the time to
    compile a kernel. This library leaves both to the entry point that links it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(Compiler):
    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        context = self.state.targetctx
        self.state.library = library = _CalleeLibrary(context.codegen(), function.__name__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        library.finalize()
        key = (
            object().__dir__
        )  # a unique built-in, in place of the machine code that Numba looks up
        context.insert_user_function(key, result.fndesc, [library])
        return result._replace(entry_point=key)


_OPTIONS = frozendict(
    _nrt=False, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True, no_rewrites=True
)
CALLEE_OPTIONS = _OPTIONS | {"pipeline_class": _CalleeCompiler, "forceinline": False}


def compiled[F: Callable[..., object]](function: F) -> F:
    """Make `function` callable from kernels. It is compiled for each set of argument types."""
    return register_jitable(**CALLEE_OPTIONS)(function)


def compiled_reduction[F: Callable[..., object]](function: F) -> F:
    """Like `compiled`, but sums may be reordered, so that they vectorise."""
    return register_jitable(**CALLEE_OPTIONS | {"fastmath": {"contract", "reassoc"}})(function)


def compiled_inline[F: Callable[..., object]](function: F) -> F:
    """Like `compiled`, but always inlined, so that loops over a constant argument unroll."""
    return register_jitable(**CALLEE_OPTIONS | {"forceinline": True})(function)


def entry_point[F: Callable[..., object]](function: F) -> F:
    """Make `function` a kernel that Python calls. Its machine code is cached on disk."""
    # Numba checks only the file of the entry point for changes, and not the files of its callees.
    function.__qualname__ += f"_{_hash_sources()}"
    dispatcher = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache directory is writable
        dispatcher._cache = _OptionalCache(function)
    event.register("numba:compile", _CompileNotice(dispatcher))
    return dispatcher


class _OptionalCache(FunctionCache):
    def load_overload(self, signature: object, context: object) -> object:
        """Numba would first import all that it can compile, which takes a third of a second."""
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: object, result: object) -> None:
        with suppress(OSError):  # a full disk only costs the next process a compilation
            super().save_overload(signature, result)


class _CompileNotice(event.Listener):
    def __init__(self, dispatcher: object) -> None:
        self._dispatcher = dispatcher

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self._dispatcher:
            _print_compile_notice()

    def on_end(self, ended: event.Event) -> None:
        pass


@cache
def _print_compile_notice() -> None:
    if sys.stderr is not None:
        print(_COMPILE_NOTICE, file=sys.stderr, flush=True)


@cache
def _hash_sources() -> str:
    package = Path(inspect.getfile(compiled)).parents[2]
    directories = ("numeric/compiled", "flow/taylor", "flow/mean_field")
    paths = sorted(path for name in directories for path in (package / name).glob("*.py"))
    sources = (path.read_bytes() for path in paths)
    return hashlib.sha256(b"".join(s for s in sources if b"@compiled" in s)).hexdigest()[:12]


@intrinsic
def minimise_code_size(_: object) -> Intrinsic:
    """Keep the calling function from being inlined, unrolled or vectorised."""

    def emit(context, builder, _, __):  # type: ignore[no-untyped-def]
        for attribute in "noinline", "optsize":
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def shift_pointer(_: object, pointer: types.CPointer, count: types.Integer) -> Intrinsic:
    """Return the pointer to element `count`."""
    return pointer(pointer, types.int64), lambda _, builder, __, args: builder.gep(
        args[0], [args[1]]
    )


@intrinsic
def as_float_pointer(_: object, pointer: types.CPointer) -> Intrinsic:
    return types.CPointer(types.float64)(pointer), lambda _, builder, __, args: builder.bitcast(
        args[0], ir.DoubleType().as_pointer()
    )


@intrinsic
def float_to_bits(_: object, value: types.Float) -> Intrinsic:
    return types.int64(types.float64), lambda _, builder, __, args: builder.bitcast(
        args[0], ir.IntType(64)
    )


@intrinsic
def bits_to_float(_: object, bits: types.Integer) -> Intrinsic:
    return types.float64(types.int64), lambda _, builder, __, args: builder.bitcast(
        args[0], ir.DoubleType()
    )


@intrinsic
def call_python(_: object, callback_id: types.Integer, argument: types.Integer) -> Intrinsic:
    """Call the Python object whose `id` is `callback_id`. Its exception leaves the kernel."""

    def emit(context, builder, _, args):  # type: ignore[no-untyped-def]
        api = context.get_python_api(builder)
        boxed = api.long_from_longlong(args[1])
        result = api.call_function_objargs(builder.inttoptr(args[0], api.pyobj), [boxed])
        api.decref(boxed)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            context.call_conv.return_exc(builder)
        api.decref(result)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit
