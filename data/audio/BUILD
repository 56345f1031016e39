load("//data:module.bzl", "module")

package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
    "//models:__subpackages__",
    "//tools:__subpackages__",
    "//trainer:__subpackages__",
])

cc_library(
    name = "speed_change",
    srcs = ["speed_change.cc"],
    hdrs = ["speed_change.h"],
    deps = [
        "//base:portable_math",
        "//kernels:simd",
    ],
)

cc_library(
    name = "track",
    hdrs = ["track.h"],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "source",
    srcs = [
        "source.cc",
        "streams.cc",
        "streams.h",
    ],
    hdrs = ["source.h"],
    deps = [
        "//base:file",
        "//base:machine",
        "//base:progress",
        "//base:random",
        "//base:shell",
        "//base:status",
        "//base/text",
    ],
)

module(
    name = "lockstep_ffmpeg",
    srcs = [
        "ffmpeg/ffmpeg_index.cc",
        "ffmpeg/ffmpeg_index.h",
        "ffmpeg/ffmpeg_stream.cc",
        "ffmpeg/ffmpeg_stream.h",
        "ffmpeg/ffmpeg_track.cc",
    ],
    deps = [
        ":track",
        "//base:status",
        "//third_party:ffmpeg",
    ],
)

cc_library(
    name = "audio",
    srcs = [
        "audio.cc",
        "chunks.cc",
        "chunks.h",
        "header_cache.cc",
        "ogg_link.cc",
        "ogg_link.h",
        "parts.cc",
        "parts.h",
        "recording.cc",
        "recording.h",
        "sndfile_track.cc",
        "sndfile_track.h",
    ],
    hdrs = [
        "audio.h",
        "header_cache.h",
    ],
    data = [":liblockstep_ffmpeg.so"],
    deps = [
        ":source",
        ":speed_change",
        ":track",
        "//base:file",
        "//base:random",
        "//base:shipped",
        "//base:status",
        "//third_party:ogg",
        "//third_party:opus",
        "//third_party:sndfile",
        "//third_party:soxr",
        "//third_party:vorbis",
    ],
)

cc_library(
    name = "test_audio",
    testonly = True,
    hdrs = ["test_audio.h"],
    deps = [
        "//base:random",
        "//third_party:glog",
        "//third_party:sndfile",
    ],
)

cc_test(
    name = "audio_test",
    size = "small",
    srcs = ["audio_test.cc"],
    deps = [
        ":audio",
        ":test_audio",
        "//base/testing",
        "//third_party:gtest",
    ],
)

cc_test(
    name = "formats_test",
    size = "medium",
    srcs = ["formats_test.cc"],
    data = ["//third_party:ffmpeg_program"],
    env = {"FFMPEG": "$(rootpath //third_party:ffmpeg_program)"},
    deps = [
        ":audio",
        ":test_audio",
        "//base/testing",
        "//base/text",
        "//third_party:gtest",
    ],
)
