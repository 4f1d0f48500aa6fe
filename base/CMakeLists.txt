# Header-only pieces that the codec, the server and the client all need.
add_library(transcoded_base INTERFACE)
target_link_libraries(transcoded_base INTERFACE absl::status absl::statusor absl::strings
                      Threads::Threads)
