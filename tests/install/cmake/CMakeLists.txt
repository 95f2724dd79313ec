cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(strata 2 QUIET)
if(strata_FOUND)
  message(FATAL_ERROR "version 1 answered a request for version 2")
endif()
find_package(strata 1.0 REQUIRED)

foreach(library strata static)
  add_executable(with-${library} ../hosted.c)
  target_link_libraries(with-${library} strata::${library})
endforeach()
