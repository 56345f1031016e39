load(":relocatable.bzl", "relocatable_binary")

package(default_visibility = ["//tools:__pkg__"])

PROGRAMS = {
    "lockstep-average": "//tools:average_objects",
    "lockstep-check-data": "//tools:check_data_objects",
    "lockstep-evaluate": "//eval:evaluate_objects",
    "lockstep-predict": "//eval:predict_objects",
    "lockstep-score": "//eval:score_objects",
    "lockstep-train": "//trainer:train_objects",
}

[relocatable_binary(
    name = name,
    library = library,
) for name, library in PROGRAMS.items()]

filegroup(
    name = "contents",
    srcs = glob(["*.py"]) + list(PROGRAMS) + [
        "//:manual",
        "//base:version",
        "//trainer:demo",
        "//trainer:recipes",
    ],
    tags = ["manual"],
)
