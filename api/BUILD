load("//third_party:torch.bzl", "torch_test")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "api",
    hdrs = [
        "lockstep.h",
        "models.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:random",
        "//base:status",
        "//base/text",
        "//eval/metrics",
        "//models:registry",
        "//models:task",
        "//models/asr",
        "//models/io:model_folder",
        "//models/nn:layers",
        "//models/nn:transformer",
        "//models/rewards",
        "//models/summarization",
        "//third_party:gflags",
        "//trainer:hook",
    ],
)

# For programs.bzl alone, which needs them visible from the user's package.
[alias(
    name = "_" + name,
    testonly = name.startswith("conformance"),
    actual = actual,
) for name, actual in {
    "conformance": "//trainer/conformance",
    "conformance_cases": "//trainer/conformance:cases",
    "conformance_on_gpu": "//trainer/conformance:on_gpu",
    "conformance_simulated_gpu": "//kernels/simulated_gpu",
    "evaluate": "//eval:evaluate_objects",
    "predict": "//eval:predict_objects",
    "precompiled": "//third_party:precompiled",
    "precompiled_header": "//third_party:precompiled_header",
    "train": "//trainer:train_objects",
}.items()]

torch_test(
    name = "stable_names_test",
    srcs = ["stable_names_test.cc"],
    data = [
        "stable_names_test.cc",
        "//:manual",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":api",
        "//comm:job",
    ],
)
