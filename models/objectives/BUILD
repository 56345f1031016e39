load("//third_party:torch.bzl", "torch_library", "torch_test")

package(default_visibility = [
    "//api:__pkg__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

torch_library(
    name = "objectives",
    srcs = [
        "ctc.cc",
        "likelihood.cc",
        "objective.cc",
        "policy.cc",
        "reward_objective.cc",
        "reward_training.cc",
    ],
    hdrs = [
        "ctc.h",
        "likelihood.h",
        "objective.h",
        "policy.h",
        "reward_objective.h",
        "reward_options.h",
        "reward_training.h",
    ],
    deps = [
        ":starting_weights",
        "//base:progress",
        "//base:setting",
        "//kernels",
        "//models:task",
        "//models:task_options",
        "//models/nn:conditioned",
        "//models/rewards",
        "//models/search:generation",
        "//models/search:speech_search",
    ],
)

cc_library(
    name = "starting_weights",
    hdrs = ["starting_weights.h"],
    deps = [
        "//third_party:absl",
        "//third_party:torch",
    ],
)

cc_library(
    name = "toy_policies",
    hdrs = ["toy_policies.h"],
    deps = [":objectives"],
)

torch_test(
    name = "reward_objective_test",
    srcs = ["reward_objective_test.cc"],
    deps = [
        ":toy_policies",
        "//base/testing",
    ],
)
