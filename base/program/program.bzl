"""A program for users."""

visibility("//...")

def program(name, library = None, **kwargs):
    """Declares the binary, and NAME_objects, from which //api and //tools/archive link their own.

    Args:
      name: The binary's name.
      library: The rule that compiles it, if not `cc_library`.
      **kwargs: Passed to that rule.
    """
    (library or native.cc_library)(
        name = name + "_objects",
        alwayslink = True,
        visibility = ["//api:__pkg__", "//tools/archive:__pkg__", "//tools/kit:__pkg__"],
        **kwargs
    )
    native.cc_binary(name = name, deps = [name + "_objects"], visibility = ["//visibility:public"])
