"""What --version prints. It is a file beside the programs, so a new commit links nothing again."""

visibility("private")

_COMMAND = """
commit=$(sed -n 's/^STABLE_LOCKSTEP_COMMIT //p' "$1")
part() { sed -n "s/^#define TORCH_VERSION_$1 //p" "$2"; }
echo "Lockstep 2.0 (commit ${commit:-unknown}), LibTorch $(part MAJOR "$2").$(part MINOR "$2").$(part PATCH "$2") for $3" >"$4"
"""

def _version_file(ctx):
    context = ctx.attr.libtorch[CcInfo].compilation_context
    header = [file for file in context.direct_public_headers if file.path.endswith("torch/headeronly/version.h")][0]
    device = "CUDA" if "USE_C10D_NCCL" in context.defines.to_list() else "the CPU"
    output = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.run_shell(
        command = _COMMAND,
        arguments = [ctx.info_file.path, header.path, device, output.path],
        inputs = [ctx.info_file, header],
        outputs = [output],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

version_file = rule(
    implementation = _version_file,
    attrs = {"libtorch": attr.label(providers = [CcInfo])},
)
