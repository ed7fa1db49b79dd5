// Included before every source file.
#pragma once

#if defined __clang__ ? __clang_major__ < 22 : __GNUC__ < 16
#error "event-lstm needs GCC 16 or Clang 22; `make setup` installs a compiler"
#endif

// For what a hot function calls, which would otherwise stay in the baseline's instructions, and for
// a function that its constant arguments specialise.
#define INLINE [[gnu::always_inline]] static inline
