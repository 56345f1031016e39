"""The conformance test on the simulated GPU."""

visibility("//...")

def simulated_gpu_test(name, flagfiles, args = [], data = [], deps = [], **kwargs):
    """Declares the test, and the programs that it runs, such as `simulated_train`.

    Args:
      name: The test's name.
      flagfiles: Targets with the flagfiles of its cases.
      args: Further arguments of the test.
      data: The files that those flagfiles name.
      deps: Libraries that register further model families.
      **kwargs: Passed to `cc_test`.
    """
    simulator = Label("//api:_conformance_simulated_gpu")
    programs = {"simulated_" + program: program for program in ["train", "evaluate", "predict"]}
    for binary, program in programs.items():
        native.cc_binary(
            name = binary,
            testonly = True,
            deps = deps + [Label("//api:_" + program), simulator],
        )
    native.cc_test(
        name = name,
        size = "large",
        args = args + ["$(rootpaths %s)" % flagfile for flagfile in flagfiles],
        data = flagfiles + data + list(programs),
        env = {"LOCKSTEP_PROGRAMS": "./%s/simulated_" % native.package_name()},
        linkstatic = True,
        tags = ["simulated_gpu"],
        deps = [Label("//api:_conformance_on_gpu"), simulator],
        **kwargs
    )
