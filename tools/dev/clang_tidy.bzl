"""clang-tidy as an aspect (`--config=tidy`), so that Bazel caches each target's result."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("//third_party/toolchain:command_line.bzl", "compile_arguments")

# clang-tidy counts the findings that it hides; its output is shown on failure only.
_COMMAND = """
stamp=$1; shift
if "$@" >"$stamp" 2>&1; then : >"$stamp"; else cat "$stamp"; exit 1; fi
"""

def _units(rule):
    """Groups a target's files, since most of a file's time goes into the headers that they share."""
    sources = [source for source in rule.files.srcs if source.extension == "cc" and source.is_source]

    # Vector code includes itself once for each instruction set, so it stands alone.
    alone = getattr(rule.files, "textual_hdrs", [])
    together = [source for source in sources if source not in alone]
    return [[source] for source in sources if source in alone] + ([together] if together else [])

def _including(ctx, sources):
    """Returns a list of one header that includes the sources, or an empty list if there are none."""
    if not sources:
        return []
    header = ctx.actions.declare_file(ctx.label.name + ".tidy.h")
    ctx.actions.write(header, "".join(['#include "%s"  // NOLINT\n' % source.path for source in sources]))
    return [header]

def _clang_tidy(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.files, "srcs"):
        return []
    toolchain = find_cpp_toolchain(ctx)
    context = target[CcInfo].compilation_context
    extra_inputs = getattr(ctx.rule.attr, "additional_compiler_inputs", [])
    copts = [ctx.expand_location(option, extra_inputs) for option in ctx.rule.attr.copts]
    arguments = compile_arguments(ctx, toolchain, context, copts)
    inputs = depset(
        ctx.rule.files.srcs + [ctx.file._config, ctx.file._program],
        transitive = [context.headers, toolchain.all_files] + [extra.files for extra in extra_inputs],
    )
    resources = ctx.file._program.dirname.removesuffix("bin") + "lib/clang/22"
    stamps = []
    for sources in _units(ctx.rule):
        source = sources[-1]
        others = _including(ctx, sources[:-1])
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (ctx.label.name, source.basename))
        ctx.actions.run_shell(
            command = _COMMAND,
            arguments = [stamp.path, ctx.file._program.path, "--quiet", "--config-file", ctx.file._config.path, source.path, "--", "-resource-dir", resources] + arguments + ["--include=" + header.path for header in others],
            env = {"PWD": "/proc/self/cwd"},
            use_default_shell_env = True,
            inputs = depset(others, transitive = [inputs]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_program": attr.label(default = "@lockstep_toolchain//:prefix/bin/clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
