# What more than one of the three programs uses.
add_subdirectory(build_info)
add_subdirectory(codec_proto)
add_subdirectory(control)
add_subdirectory(remote)
add_subdirectory(system)
