load("//third_party:torch.bzl", "torch_binary")
load("//tools:python_tool.bzl", "python_tool")

[python_tool(
    name = name,
    data = ["//tools:python_data"],
    lock = "peers",
) for name in [
    "compare",
    "cost_model",
    "peak_memory",
    "scale",
    "shard_memory",
]]

torch_binary(
    name = "lasting_memory",
    srcs = ["lasting_memory.cc"],
    deps = [
        "//base/program",
        "//kernels:heap",
        "//models:families",
        "//models/io:model_folder",
        "//trainer:run",
        "//trainer:run_flags",
    ],
)
