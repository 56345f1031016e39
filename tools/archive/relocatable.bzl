"""A program that loads its libraries from ../lib, not from the cache."""

visibility("//tools/...")

PROGRAMS = {
    "lockstep-average": "//tools:average_objects",
    "lockstep-check-data": "//tools:check_data_objects",
    "lockstep-compare-runs": "//tools:compare_runs_objects",
    "lockstep-evaluate": "//eval:evaluate_objects",
    "lockstep-predict": "//eval:predict_objects",
    "lockstep-score": "//eval:score_objects",
    "lockstep-train": "//trainer:train_objects",
}

# Programs load these when a file needs them.
MODULES = {
    "liblockstep_ffmpeg.so": "//data/audio:lockstep_ffmpeg_objects",
    "liblockstep_parquet.so": "//data/records:lockstep_parquet_objects",
}

def _without_run_paths(ctx):
    inputs = ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    if not ctx.attr.with_own_libtorch and any([given.owner.workspace_name == "lockstep_own_libtorch" for given in inputs]):
        fail("the archive holds the locked LibTorch; unset LOCKSTEP_LIBTORCH")
    kept = depset([given for given in inputs if given.owner.name != "run_path"])
    return [CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = kept))]

without_run_paths = rule(
    implementation = _without_run_paths,
    attrs = {"library": attr.label(providers = [CcInfo]), "with_own_libtorch": attr.bool()},
)

def relocatable_binary(name, library, with_own_libtorch = False):
    """With its user's own LibTorch, it first looks in ../torch/lib."""
    without_run_paths(name = name + "_objects", library = library, with_own_libtorch = with_own_libtorch, tags = ["manual"])
    native.cc_binary(
        name = name,
        linkshared = name in MODULES,
        linkopts = (["-Wl,-rpath,$$ORIGIN/../torch/lib"] if with_own_libtorch else []) + ["-Wl,-rpath,$$ORIGIN/../lib"],
        tags = ["manual"],
        deps = [name + "_objects"],
    )
