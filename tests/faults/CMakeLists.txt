# The linker routes the library's calls through faults.cpp, which takes a static library and a GNU-style linker.
# This program is float64, so it also reads float32 files for the other precision.
if(NOT BUILD_SHARED_LIBS AND NOT APPLE)
  tapegrad_add_test(faults tapegrad64 faults.cpp faults_test.cpp)
  foreach(function malloc calloc realloc mmap free deflateInit2_ inflateInit2_ write fsync close rename)
    target_link_options(test_faults PRIVATE LINKER:--wrap=${function})
  endforeach()
  target_link_libraries(test_faults PRIVATE ZLIB::ZLIB PkgConfig::jansson)
endif()
