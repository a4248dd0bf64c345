# The package is assembled in this folder's build directory, from which it can be imported.
set(package ${CMAKE_CURRENT_BINARY_DIR}/spillway)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(spillway_python NB_SUPPRESS_WARNINGS ${sources})
spillway_set_flags(spillway_python)
spillway_compile_by_folder(spillway_python)
set_target_properties(spillway_python PROPERTIES OUTPUT_NAME _core
                                                 LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(spillway_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(spillway_python PRIVATE SPILLWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(spillway_python PRIVATE spillway::spillway fmt::fmt)

# Links, so that an edit needs no build. Those of modules that are gone must not stay.
file(GLOB_RECURSE links ${package}/*.py)
file(REMOVE ${package}/py.typed ${links})
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/spillway
     spillway/*.py spillway/py.typed)
foreach(module IN LISTS modules)
  get_filename_component(folder ${package}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/spillway/${module} ${package}/${module} SYMBOLIC)
endforeach()

nanobind_add_stub(spillway_python_stub MODULE spillway._core OUTPUT ${package}/_core.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS spillway_python INCLUDE_PRIVATE)

# Under pip, the library goes beside the module. A wheel has no links, so it gets one name.
if(SKBUILD)
  get_target_property(soversion spillway SOVERSION)
  set_target_properties(spillway PROPERTIES VERSION ${soversion})
  set_target_properties(spillway_python PROPERTIES INSTALL_RPATH $ORIGIN
                                                   INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS spillway spillway_python
          LIBRARY DESTINATION spillway COMPONENT python NAMELINK_SKIP)
  install(FILES ${package}/_core.pyi DESTINATION spillway COMPONENT python)
endif()

# A test for each file, so that ctest spreads them over the cores.
if(SPILLWAY_TESTS)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tests
       tests/test_*.py tests/*_test.py)
  set(environment PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} SPILLWAY_DEVICES=cpu SCIPY_ARRAY_API=1)
  set(nothing_collected 5)  # pytest's status for a file that skips as a whole
  foreach(test IN LISTS tests)
    string(REGEX REPLACE "^test_|(_test)?\\.py$" "" name ${test})
    add_test(NAME python.${name}
             COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/tests/${test})
    set_tests_properties(python.${name} PROPERTIES
      LABELS python TIMEOUT 600 SKIP_RETURN_CODE ${nothing_collected} ENVIRONMENT "${environment}")
  endforeach()
endif()
