# embed_files(TARGET FUNCTION FILE...) gives the target a function, of this qualified name, that
# returns a std::map<std::string_view, std::string_view> from each file's name to its bytes.
function(embed_files target function)
  string(MAKE_C_IDENTIFIER ${function} stem)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cc)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} "-DFILES=${ARGN}" -DSOURCE=${source}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              SKIP_PRECOMPILE_HEADERS ON)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(path ${FILES})
    cmake_path(GET path FILENAME name)
    file(SIZE ${path} size)
    # Every byte is escaped, so that none can end the literal.
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
    string(APPEND entries "{\"${name}\", {\"${bytes}\", ${size}}},\n")
  endforeach()
  string(REGEX MATCH "(.*)::(.*)" whole ${FUNCTION})
  file(WRITE ${SOURCE} "#include <map>\n#include <string_view>\nnamespace ${CMAKE_MATCH_1} {\n"
       "std::map<std::string_view, std::string_view> ${CMAKE_MATCH_2}() { return {\n${entries}}; }\n}\n")
endif()
