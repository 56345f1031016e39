"""A libFuzzer target. Its source is built and linted with all other code; its binary needs --config=fuzz."""

load("//third_party:torch.bzl", "torch_library")

visibility("//...")

def fuzzer(name, deps, uses_torch = False):
    library = torch_library if uses_torch else native.cc_library
    library(name = name + "_objects", srcs = [name + ".cc"], deps = deps + [":fuzzer"], alwayslink = True)

    # The modules for FFmpeg and Arrow find libFuzzer's functions in the program.
    native.cc_binary(name = name, deps = [name + "_objects"], linkopts = ["-fsanitize=fuzzer", "-rdynamic"], tags = ["manual"])
