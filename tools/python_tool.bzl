"""A Python module under //tools as a program."""

def python_tool(name, lock, module = None, args = [], data = [], **kwargs):
    """Runs `module`, by default the file `name`.py, with the interpreter of the lock `lock`."""
    python = "@lockstep_%s//:prefix/bin/python" % lock
    native.sh_binary(
        name = name,
        srcs = ["//tools:run_python.sh"],
        args = ["$(rootpath %s)" % python, native.package_name().replace("/", ".") + "." + (module or name)] + args,
        data = [python] + ([] if module else [name + ".py"]) + data,
        # This keeps Python and the peers out of `bazel test //...`.
        tags = ["manual"],
        **kwargs
    )
