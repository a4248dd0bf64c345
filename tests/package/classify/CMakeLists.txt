# The classify example as a project of its own, on an installed Spillway or a fetched one.
cmake_minimum_required(VERSION 3.22)
project(classify_outside LANGUAGES CXX)

if(SPILLWAY_URL)
  include(FetchContent)
  FetchContent_Declare(spillway GIT_REPOSITORY ${SPILLWAY_URL} GIT_TAG ${SPILLWAY_COMMIT})
  FetchContent_MakeAvailable(spillway)
else()
  find_package(spillway 0.1 REQUIRED)
endif()
find_package(fmt REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

file(GLOB sources *.cpp)
add_executable(classify ${sources})
target_link_libraries(classify PRIVATE spillway::spillway fmt::fmt ZLIB::ZLIB)
