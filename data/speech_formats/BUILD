package(default_visibility = ["//data:__pkg__"])

cc_library(
    name = "speech_formats",
    srcs = [
        "any_format.cc",
        "book_corpora.cc",
        "book_corpora.h",
        "kaldi.cc",
        "kaldi.h",
        "lhotse.cc",
        "lhotse.h",
        "manifest.cc",
        "manifest.h",
        "paths.cc",
        "shard.cc",
        "shard.h",
    ],
    hdrs = [
        "any_format.h",
        "paths.h",
        "speech_record.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:progress",
        "//base:status",
        "//base:text",
        "//data:audio",
        "//data:field_names",
        "//data:records",
        "//third_party:archive",
    ],
)
