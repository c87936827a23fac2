"""Compiled code that outlives the process."""

import jax

from tutee.core.files import cache_folder

CACHE_BYTES = 256 << 20


def cache_compiled_code() -> None:
    """Unless the program has a cache of its own."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
