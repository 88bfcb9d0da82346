# Defines the target hitcube::hitcube. The folder that holds this package may be moved.
if(NOT TARGET hitcube::hitcube)
    get_filename_component(_hitcube_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(hitcube::hitcube SHARED IMPORTED)
    set_target_properties(hitcube::hitcube PROPERTIES
        IMPORTED_LOCATION "${_hitcube_prefix}/lib/libhitcube.so.1"
        IMPORTED_SONAME libhitcube.so.1
        INTERFACE_INCLUDE_DIRECTORIES "${_hitcube_prefix}/include")
    unset(_hitcube_prefix)
endif()
