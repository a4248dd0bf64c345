cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

set(CONSUMER_SOURCE main.cpp CACHE STRING "The program to build")

find_package(spillway 0.1 REQUIRED)
add_executable(consumer ${CONSUMER_SOURCE})
target_link_libraries(consumer PRIVATE spillway::spillway)
