# One program for each example: `cmake --build build --target example_scalar` makes build/example_scalar.
file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(example_${name} PRIVATE tapegrad::tapegrad m)
  set_property(GLOBAL APPEND PROPERTY tapegrad_examples example_${name})
endforeach()
