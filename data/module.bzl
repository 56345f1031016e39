"""A shared library that programs load only when a file needs it."""

visibility("//data/...")

def module(name, **kwargs):
    """Declares libNAME.so, and NAME_objects, from which //tools/archive links its own.

    Args:
      name: The library's name, without "lib" and ".so".
      **kwargs: Passed to `cc_library`.
    """
    native.cc_library(
        name = name + "_objects",
        alwayslink = True,
        visibility = ["//tools/archive:__pkg__"],
        **kwargs
    )
    native.cc_binary(name = "lib%s.so" % name, linkshared = True, deps = [name + "_objects"])
