# Defines the targets pagehop::shared and pagehop::static.

if(TARGET pagehop::shared)
    return()
endif()

# From this file's own place, so that the installation can be moved.
get_filename_component(_pagehop_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(pagehop::shared SHARED IMPORTED)
set_target_properties(pagehop::shared PROPERTIES
    IMPORTED_LOCATION "${_pagehop_prefix}/lib/libpagehop.so.0"
    IMPORTED_SONAME "libpagehop.so.0"
    INTERFACE_INCLUDE_DIRECTORIES "${_pagehop_prefix}/include")

# The libraries are those of Rust's standard library.
add_library(pagehop::static STATIC IMPORTED)
set_target_properties(pagehop::static PROPERTIES
    IMPORTED_LOCATION "${_pagehop_prefix}/lib/libpagehop.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_pagehop_prefix}/include"
    INTERFACE_LINK_LIBRARIES "util;rt;pthread;m;dl")

unset(_pagehop_prefix)
