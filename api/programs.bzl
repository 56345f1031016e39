"""Lockstep's programs with models, metrics and hooks of one's own."""

load("//third_party:torch.bzl", "torch_library")
load("//trainer/conformance:simulated.bzl", "simulated_gpu_test")

def lockstep_programs(name, srcs, conformance = [], data = [], deps = [], simulated_gpu = False):
    """Declares `train`, `evaluate`, `predict` and `conformance_test` in this package.

    They have Lockstep's own models, and whatever `srcs` register.

    Args:
      name: Of the library that holds `srcs`.
      srcs: Sources and headers, which include "api/lockstep.h".
      conformance: A flagfile for each model family that `srcs` register.
      data: The files that those flagfiles name.
      deps: Further libraries.
      simulated_gpu: Whether to declare `simulated_gpu_test` too, on the flagfiles of `conformance`.
    """
    torch_library(
        name = name,
        srcs = srcs,
        alwayslink = True,
        precompiled = "//api:_precompiled",
        deps = deps + [Label("//api")],
    )
    for program in ["train", "evaluate", "predict"]:
        native.cc_binary(name = program, deps = [name, Label("//api:_" + program)])
    cases = conformance + [Label("//api:_conformance_cases")]
    native.cc_test(
        name = "conformance_test",
        size = "medium",
        args = ["$(rootpaths %s)" % case for case in cases],
        data = cases + data,
        linkstatic = True,
        deps = [name, Label("//api:_conformance")],
    )
    if simulated_gpu:
        simulated_gpu_test(name = "simulated_gpu_test", flagfiles = conformance, data = data, deps = [name])
