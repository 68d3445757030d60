# One program for each exercise, in float64. `tools/exercise` builds and runs one.
add_library(exercise_main OBJECT main.c)
target_link_libraries(exercise_main PUBLIC tapegrad::tapegrad64)

file(GLOB exercises CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [0-9]*.c)
foreach(source IN LISTS exercises)
  cmake_path(GET source STEM name)
  add_executable(exercise_${name} ${source} solutions/${source})
  target_link_libraries(exercise_${name} PRIVATE exercise_main)
  set_property(GLOBAL APPEND PROPERTY tapegrad_exercises ${name})
endforeach()
