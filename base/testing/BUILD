package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "testing",
    testonly = True,
    hdrs = [
        "scratch_folder.h",
        "status_matchers.h",
    ],
    deps = [
        "//base:file",
        "//base:status",
        "//third_party:glog",
        "//third_party:gtest",
    ],
)
