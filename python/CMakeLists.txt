# The package is assembled in this folder's build directory, from which it can be imported.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

set(package ${CMAKE_CURRENT_BINARY_DIR}/spillway)
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(spillway_python NB_SUPPRESS_WARNINGS ${sources})
spillway_set_flags(spillway_python)
spillway_compile_by_folder(spillway_python)
set_target_properties(spillway_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(spillway_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spillway_python PRIVATE SPILLWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(spillway_python PRIVATE spillway::spillway fmt::fmt)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/spillway
     spillway/*.py spillway/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/spillway/${module} ${package}/${module} SYMBOLIC)
endforeach()
