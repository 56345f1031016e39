"""A program that loads its libraries from ../lib, not from the cache."""

visibility("private")

def _without_run_paths(ctx):
    inputs = ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    if any([given.owner.workspace_name == "lockstep_own_libtorch" for given in inputs]):
        fail("the archive holds the locked LibTorch; unset LOCKSTEP_LIBTORCH")
    kept = depset([given for given in inputs if given.owner.name != "run_path"])
    return [CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = kept))]

without_run_paths = rule(
    implementation = _without_run_paths,
    attrs = {"library": attr.label(providers = [CcInfo])},
)

def relocatable_binary(name, library):
    without_run_paths(name = name + "_objects", library = library, tags = ["manual"])
    native.cc_binary(
        name = name,
        linkopts = ["-Wl,-rpath,$$ORIGIN/../lib"],
        tags = ["manual"],
        deps = [name + "_objects"],
    )
