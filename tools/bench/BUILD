load("//tools:python_tool.bzl", "python_tool")

[python_tool(
    name = name,
    data = ["//tools:python_data"],
    lock = "peers",
) for name in [
    "compare",
    "cost_model",
    "scale",
    "shard_memory",
]]
