workspace(name = "lockstep")

load("//third_party:repositories.bzl", "lockstep_repositories")

lockstep_repositories()
