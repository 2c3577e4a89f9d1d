"""Lets ``threadpool_limits`` reach the core's pool, without importing threadpoolctl."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _elmcore as core


def _register(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):
        user_api = "blas"
        internal_api = "elmcore"
        filename_prefixes = ("_elmcore",)
        check_symbols = ("elmcore_get_num_threads", "elmcore_set_num_threads")

        def get_num_threads(self) -> int:
            return core.thread_count()

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.elmcore_set_num_threads(int(num_threads))

        def get_version(self) -> str:
            return core.VERSION

    threadpoolctl.register(Controller)


class _Watcher:
    """Registers the pool as soon as anyone has imported threadpoolctl."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "threadpoolctl" else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # a zip file's modules share one loader
                    _register(module)

            loader.exec_module = execute_and_register
        return spec


def offer_the_pool() -> None:
    if "threadpoolctl" in sys.modules:
        import threadpoolctl  # waits, if another thread is still importing it

        _register(threadpoolctl)
    else:
        sys.meta_path.insert(0, _Watcher)
